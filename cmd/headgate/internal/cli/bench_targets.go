package cli

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/bench"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/wire/client"
)

// reservedServeFlags are those by which the benchmark finds its own server.
var reservedServeFlags = []string{"listeners", "advertised-listeners", "http-listen", "upstream", "help"}

// benchTargetFlags say what is measured. The flags for TLS and SASL apply to every cluster that is named.
type benchTargetFlags struct {
	dial            dialFlags
	against         []string
	upstream, sweep string
	serveFlags      []string
}

func (f *benchTargetFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.sweep, "sweep", "", "run our own server with each value of a serve flag, as `FLAG=A,B,...`, and rank them")
	flags.StringArrayVar(&f.serveFlags, "serve-flag", nil, "a serve flag for our own server, as `FLAG=VALUE`; may be repeated")
	flags.StringVar(&f.upstream, "upstream", "", "make our own server a proxy before `HOST:PORT,...`, and measure going direct too")
	flags.StringArrayVar(&f.against, "against", nil, "another cluster to measure, as `[NAME=]HOST:PORT,...`; may be repeated")
	f.dial.register(command)
	brokers := flags.Lookup("brokers")
	brokers.DefValue, brokers.Usage = "", "the cluster to measure, as `HOST:PORT,...` (default: a server of our own)"
}

func (f *benchTargetFlags) resolve(command *cobra.Command) (targets []bench.Target, err error) {
	given := command.Flags().Changed
	dial, err := f.dial.config()
	switch {
	case err != nil:
		return nil, err
	case given("brokers") && (given("sweep") || given("serve-flag") || given("upstream")):
		return nil, exit.Usagef("--sweep, --serve-flag and --upstream are for a server of our own, so they do not go with -b")
	case given("brokers"):
		targets = []bench.Target{{Name: strings.Join(dial.Seeds, ","), Client: dial}}
	case (dial.TLS != nil || dial.Credentials != nil) && !given("upstream") && !given("against"):
		return nil, exit.Usagef("the flags for TLS and SASL need a cluster, named by -b, --upstream or --against")
	default:
		if targets, err = f.ownTargets(command, dial); err != nil {
			return nil, err
		}
	}
	for _, cluster := range f.against {
		name, seeds, named := strings.Cut(cluster, "=")
		if !named {
			seeds = name
		}
		if dial.Seeds, err = parseBrokers(seeds); err != nil || name == "" {
			return nil, exit.Usagef("--against: %q is not [NAME=]HOST:PORT,...", cluster)
		}
		targets = append(targets, bench.Target{Name: name, Client: dial})
	}
	return targets, nil
}

func (f *benchTargetFlags) ownTargets(command *cobra.Command, dial client.Config) (targets []bench.Target, err error) {
	own := bench.Target{Name: "embedded"}
	if own.Program, err = os.Executable(); err != nil {
		return nil, err
	}
	if command.Flags().Changed("upstream") {
		if dial.Seeds, err = parseBrokers(f.upstream); err != nil {
			return nil, exit.Usagef("--upstream: %q is not HOST:PORT,...", f.upstream)
		}
		targets = append(targets, bench.Target{Name: "direct", Client: dial})
		own.Name, own.Upstream, own.Flags = "proxy", strings.Join(dial.Seeds, ","), f.upstreamFlags(dial)
		own.Client.Credentials = dial.Credentials // the login passes through
	}
	for _, text := range f.serveFlags {
		name, value, err := parseServeFlag("--serve-flag", text)
		if err != nil {
			return nil, err
		}
		own.Flags = append(own.Flags, "--"+name+"="+value)
	}
	if !command.Flags().Changed("sweep") {
		return append(targets, own), nil
	}
	name, values, err := parseServeFlag("--sweep", f.sweep)
	if err != nil {
		return nil, err
	}
	for value := range strings.SplitSeq(values, ",") {
		if value = strings.TrimSpace(value); value == "" || !strings.Contains(values, ",") {
			return nil, exit.Usagef("--sweep needs two or more values, as in num-io-threads=1,4,16")
		}
		variant := own
		variant.Name = name + "=" + value
		variant.Flags = append(slices.Clone(own.Flags), "--"+variant.Name)
		targets = append(targets, variant)
	}
	return targets, nil
}

// upstreamFlags make our proxy reach the cluster as the generator does when it goes direct.
func (f *benchTargetFlags) upstreamFlags(dial client.Config) (flags []string) {
	if dial.TLS != nil {
		flags = append(flags, "--upstream-ssl=true")
	}
	for _, file := range [][2]string{
		{"ssl-ca", f.dial.caFile}, {"ssl-cert", f.dial.certFile}, {"ssl-key", f.dial.keyFile}, {"credentials", f.dial.credentialsFile},
	} {
		if file[1] != "" {
			flags = append(flags, fmt.Sprintf("--upstream-%s-file=%s", file[0], file[1]))
		}
	}
	return flags
}

// parseServeFlag takes a setting as a flag, with or without its dashes, or as a key with dots.
func parseServeFlag(origin, text string) (name, value string, err error) {
	name, value, found := strings.Cut(text, "=")
	name = strings.ReplaceAll(strings.TrimLeft(strings.TrimSpace(name), "-"), ".", "-")
	switch {
	case !found || name == "":
		return "", "", exit.Usagef("%s: %q is not FLAG=VALUE", origin, text)
	case slices.Contains(reservedServeFlags, name):
		return "", "", exit.Usagef("%s: the benchmark sets --%s itself", origin, name)
	case newServeCommand().Flags().Lookup(name) != nil:
		return name, value, nil
	}
	if suggestion, found := settings.SuggestFlag(name); found {
		return "", "", exit.Usagef("%s: serve has no flag --%s; did you mean %s?", origin, name, suggestion)
	}
	return "", "", exit.Usagef("%s: serve has no flag --%s", origin, name)
}
