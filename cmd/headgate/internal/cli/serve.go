package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/server"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

func newServeCommand() *cobra.Command {
	return withSettings(&cobra.Command{
		Use:   "serve",
		Short: "Serve Kafka clients, from the embedded log or before a cluster",
		Long: `Serve Kafka clients.

  headgate serve                              answers from an embedded log in ./data
  headgate serve --upstream b1:9092,b2:9092   stands before an Apache Kafka cluster

SIGHUP reads the settings, certificates, users, credentials and policy again. SIGTERM answers
what was accepted and exits; a second one exits at once. SIGUSR2 hands over to the binary that is
now at this path: see "headgate upgrade".`,
	}, settings.Help, func(command *cobra.Command, config *settings.Config) error {
		return server.Run(config, command.ErrOrStderr())
	})
}

// withSettings gives a command every setting as a flag, and runs it with their values.
func withSettings(command *cobra.Command, flagHelp func() string, run func(*cobra.Command, *settings.Config) error) *cobra.Command {
	sources := &settings.Sources{Environment: os.Environ()}
	sources.RegisterFlags(command.Flags())
	command.Args = func(_ *cobra.Command, arguments []string) error {
		if len(arguments) > 0 {
			return fmt.Errorf("unexpected argument %q: a file goes after --config, and a switch's value after =", arguments[0])
		}
		return nil
	}
	command.SetUsageFunc(func(command *cobra.Command) error {
		_, err := fmt.Fprintf(command.OutOrStderr(), "Usage:\n  %s\n\n%s", command.UseLine(), flagHelp())
		return err
	})
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if flag, near := settings.SuggestFlag(unknown.GetSpecifiedName()); near {
				return fmt.Errorf("%w; did you mean %s?", err, flag)
			}
		}
		return err
	})
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := sources.Load()
		if err != nil {
			return exit.Usagef("%w", err)
		}
		return run(command, config)
	}
	return command
}
