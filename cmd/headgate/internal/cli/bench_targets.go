package cli

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/headgate-kafka/headgate/bench"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

// maxSweptServers keeps a grid from running for days: at the defaults, each server takes up to a minute.
const maxSweptServers = 256

// reservedServeFlags are those by which the benchmark finds its own server.
var reservedServeFlags = []string{"listeners", "advertised-listeners", "http-listen", "upstream", "help", "ssl-cert-file", "ssl-key-file"}

// tlsSetting is swept or fixed as a serve flag is, but is the benchmark's own: it makes the certificate and the listener.
const tlsSetting = "tls"

// A serveFlag is one that the user gave for our own server.
type serveFlag struct{ origin, name, value string }

// setting returns the name of the flag, or of the one that a --set stands for.
func (s serveFlag) setting() string {
	if s.name != "set" {
		return s.name
	}
	key, _, _ := strings.Cut(s.value, "=")
	if rest, found := strings.CutPrefix(key, "listener.name."); found {
		_, key, _ = strings.Cut(rest, ".")
	}
	return strings.ReplaceAll(key, ".", "-")
}

// apply gives the flag to a target, whose slices others may share.
func (s serveFlag) apply(target bench.Target) (_ bench.Target, err error) {
	if s.name != tlsSetting {
		target.Flags = append(slices.Clone(target.Flags), "--"+s.name+"="+s.value)
	} else if target.TLS, err = strconv.ParseBool(s.value); err != nil {
		return target, exit.Usagef("%s: tls is true or false, not %q", s.origin, s.value)
	}
	return target, nil
}

// benchTargetFlags say what is measured. The flags for TLS and SASL apply to every cluster that is named, except that
// of --direct, which has its own.
type benchTargetFlags struct {
	dial             dialFlags
	against          []string
	upstream, sweeps []string
	serveFlags       []string
	direct           dialFlags
	through          string

	given []serveFlag // once they are resolved, with each swept value
}

func (f *benchTargetFlags) register(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&f.through, "through", "", "produce through an `event`: a restart, crash or upgrade of our own server, or an outage that you cause at -b")
	flags.StringArrayVar(&f.sweeps, "sweep", nil, "run our own server with each value of a serve flag, as `FLAG=A,B,...`, and say which to use; several make a grid; tls=false,true sweeps TLS")
	flags.StringArrayVar(&f.serveFlags, "serve-flag", nil, "a serve flag for our own server, as `FLAG=VALUE`, or tls=true; may be repeated")
	flags.StringArrayVar(&f.upstream, "upstream", nil, "make our own server a proxy before `HOST:PORT,...`, and measure going direct too")
	flags.StringArrayVar(&f.against, "against", nil, "another cluster to measure, as `[NAME=]HOST:PORT,...`; may be repeated")
	f.dial.register(command)
	brokers := flags.Lookup("brokers")
	brokers.DefValue, brokers.Usage = "", "the cluster to measure, as `HOST:PORT,...` (default: a server of our own)"
	flags.Var(&f.direct.brokers, "direct", "Kafka's own `HOST:PORT,...`, to say what the Headgate at -b costs or saves; the --direct-* flags are its TLS and login")
	f.direct.prefix = "direct-"
	f.direct.registerSecurity(flags)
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
		if targets, err = f.ownTargets(command); err != nil {
			return nil, err
		}
	}
	direct, err := f.directTarget(command)
	if err != nil {
		return nil, err
	} else if direct != nil {
		if slices.Equal(direct.Client.Seeds, dial.Seeds) {
			return nil, exit.Usagef("--direct and -b name the same address; -b is Headgate's, and --direct is Kafka's")
		}
		targets[0].Name = "headgate"
		targets = []bench.Target{*direct, targets[0]}
	}
	for _, cluster := range f.against {
		name, seeds, named := strings.Cut(cluster, "=")
		if !named {
			seeds = name
		}
		if name == "" {
			return nil, exit.Usagef("--against: %q is not [NAME=]HOST:PORT,...", cluster)
		}
		if dial, err = f.dial.configFor("--against", seeds); err != nil {
			return nil, err
		}
		targets = append(targets, bench.Target{Name: name, Client: dial})
	}
	return targets, nil
}

// directTarget returns nil without --direct.
func (f *benchTargetFlags) directTarget(command *cobra.Command) (_ *bench.Target, err error) {
	flags := command.Flags()
	if !flags.Changed("direct") {
		flags.Visit(func(flag *pflag.Flag) {
			if strings.HasPrefix(flag.Name, f.direct.prefix) {
				err = exit.Usagef("--%s needs --direct", flag.Name)
			}
		})
		return nil, err
	}
	if !flags.Changed("brokers") {
		return nil, exit.Usagef("--direct needs a running Headgate to compare with, named by -b; --upstream starts one of our own")
	}
	f.direct.connectTimeout = f.dial.connectTimeout
	dial, err := f.direct.configFor("--direct", f.direct.brokers.String())
	return &bench.Target{Name: "direct", Client: dial, Direct: true}, err
}

func (f *benchTargetFlags) ownTargets(command *cobra.Command) (targets []bench.Target, err error) {
	own := bench.Target{Name: "embedded"}
	if own.Program, err = os.Executable(); err != nil {
		return nil, err
	}
	if command.Flags().Changed("upstream") {
		dial, err := f.dial.configFor("--upstream", strings.Join(f.upstream, ","))
		if err != nil {
			return nil, err
		}
		if f.through == "" { // Nothing happens to the cluster itself.
			targets = append(targets, bench.Target{Name: "direct", Client: dial, Direct: true})
		}
		own.Name, own.Upstream, own.Flags = "proxy", strings.Join(dial.Seeds, ","), f.dial.upstreamFlags(dial)
		own.Client.Credentials = dial.Credentials // the login passes through
	}
	for _, text := range f.serveFlags {
		name, value, err := parseServeFlag("--serve-flag", text)
		if err != nil {
			return nil, err
		}
		flag := serveFlag{"--serve-flag", name, value}
		if own, err = flag.apply(own); err != nil {
			return nil, err
		}
		f.given = append(f.given, flag)
	}
	if len(f.sweeps) == 0 {
		return append(targets, own), nil
	}
	grid, err := f.sweep(own)
	return append(targets, grid...), err
}

// sweep returns a variant of the server for each combination of the flags' values.
func (f *benchTargetFlags) sweep(own bench.Target) ([]bench.Target, error) {
	own.Name = ""
	grid := []bench.Target{own}
	for _, text := range f.sweeps {
		name, list, err := parseServeFlag("--sweep", text)
		if err != nil {
			return nil, err
		}
		values := strings.Split(list, ",")
		isSet := slices.ContainsFunc(grid[0].Flags, func(flag string) bool { return strings.HasPrefix(flag, "--"+name+"=") }) ||
			slices.ContainsFunc(f.given, func(flag serveFlag) bool { return flag.name == name })
		switch {
		case len(values) < 2 || slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }):
			return nil, exit.Usagef("--sweep needs two or more values, as in num-io-threads=1,4,16")
		case name != "set" && isSet: // each --set may name another key
			return nil, exit.Usagef("--%s is given twice; put all its values in one --sweep", name)
		case len(grid)*len(values) > maxSweptServers:
			return nil, exit.Usagef("--sweep makes more than %d combinations", maxSweptServers)
		}
		for _, value := range values {
			f.given = append(f.given, serveFlag{"--sweep", name, strings.TrimSpace(value)})
		}
		var wider []bench.Target
		for _, target := range grid {
			for _, flag := range f.given[len(f.given)-len(values):] {
				variant, err := flag.apply(target)
				if err != nil {
					return nil, err
				}
				setting := name + "=" + flag.value
				variant.Name, variant.Swept = strings.TrimSpace(target.Name+" "+setting), slices.Clone(target.Swept)
				if name != tlsSetting { // That is a condition to measure under, and never advice.
					variant.Swept = append(variant.Swept, bench.Choice{Flag: "--" + setting})
				}
				wider = append(wider, variant)
			}
		}
		grid = wider
	}
	return grid, nil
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
	case name == tlsSetting || newServeCommand().Flags().Lookup(name) != nil:
		return name, value, nil
	}
	if suggestion, found := settings.SuggestFlag(name); found {
		return "", "", exit.Usagef("%s: serve has no flag --%s; did you mean %s?", origin, name, suggestion)
	}
	return "", "", exit.Usagef("%s: serve has no flag --%s", origin, name)
}
