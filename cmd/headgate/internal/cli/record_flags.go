package cli

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/wire/client"
)

// recordFlags are the flags that produce and consume share.
type recordFlags struct {
	topic     string
	delimiter string
}

func (r *recordFlags) register(command *cobra.Command, delimiterUsage string) {
	command.Flags().StringVarP(&r.topic, "topic", "t", "", "the topic's `name` (required)")
	command.Flags().StringVarP(&r.delimiter, "key-delimiter", "K", "", delimiterUsage+`; \t is a tab`)
}

// check also turns escapes such as \t and \x1f, which are hard to type otherwise, into what they stand for.
func (r *recordFlags) check(command *cobra.Command) error {
	if r.topic == "" {
		return exit.Usagef("name a topic with -t")
	}
	if unescaped, err := strconv.Unquote(`"` + r.delimiter + `"`); err == nil {
		r.delimiter = unescaped
	}
	if command.Flags().Changed("key-delimiter") && (r.delimiter == "" || strings.Contains(r.delimiter, "\n")) {
		return exit.Usagef("-K needs a delimiter within a line, as in -K :")
	}
	return nil
}

// startTimeout is enough to try every seed, and then for a broker to come back or to create the topic.
func startTimeout(config client.Config) time.Duration {
	return config.ConnectTimeout * time.Duration(len(config.Seeds)+1)
}
