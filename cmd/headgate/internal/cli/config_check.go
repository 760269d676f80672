package cli

import (
	"cmp"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/server"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/proxy"
)

const probeHelp = "also dial each broker of --upstream, and say which step fails: name, connection, TLS, login or cluster id"

func newCheckCommand() *cobra.Command {
	var probe bool
	command := withSettings(&cobra.Command{
		Use:   "check",
		Short: "Check the settings and their files without starting, and print each address",
	}, func() string {
		return "  --probe   " + probeHelp + "\n\n" + sameAsServe()
	}, func(command *cobra.Command, config *settings.Config) error {
		if probe && !config.Proxying() {
			return exit.Usagef("--probe dials the brokers of --upstream, which is not set")
		}
		if err := checkSettings(command, config); err != nil || !probe {
			return err
		}
		ctx, stop := untilSignal(command)
		defer stop()
		results, err := server.Probe(ctx, config)
		if err != nil {
			return err
		}
		return printProbed(command, results)
	})
	command.Flags().BoolVar(&probe, "probe", false, probeHelp)
	return command
}

func checkSettings(command *cobra.Command, config *settings.Config) error {
	printWarnings(command, config.Warnings)
	routes, warnings, err := server.Check(config)
	if err != nil {
		return err
	}
	printWarnings(command, warnings)
	columns := newColumns(command)
	fmt.Fprintln(columns, "LISTENER\tPROTOCOL\tBOUND\tADVERTISED\tSERVES")
	for _, route := range routes {
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t%s\n", route.Name, route.Protocol, route.Bound, route.Advertised, route.Target)
	}
	return columns.Flush()
}

// printProbed returns an error if any address failed. Hosts, ids and reasons may be a broker's own text.
func printProbed(command *cobra.Command, results []proxy.Probed) error {
	var failures []string
	columns := newColumns(command)
	fmt.Fprintln(columns, "\nBROKER\tADDRESS\tNAME\tCONNECTION\tTLS\tLOGIN\tCLUSTER ID")
	for _, result := range results {
		node, outcomes := "seed", [5]string{}
		if result.Node >= 0 {
			node = strconv.Itoa(int(result.Node))
		}
		for i, step := range result.Steps {
			outcomes[i] = step.Outcome
		}
		fmt.Fprint(columns, node, "\t", printable.Text(result.Address))
		for _, outcome := range outcomes {
			fmt.Fprint(columns, "\t", cmp.Or(printable.Text(outcome), "-"))
		}
		fmt.Fprintln(columns)
		if result.Failure != "" {
			failures = append(failures, fmt.Sprintf("%s: %s failed: %s", result.Address, result.Steps[len(result.Steps)-1].Name, result.Failure))
		}
	}
	if err := columns.Flush(); err != nil || len(failures) == 0 {
		return err
	}
	fmt.Fprintln(command.OutOrStdout())
	for _, failure := range failures {
		fmt.Fprintln(command.OutOrStdout(), printable.Text(failure))
	}
	return fmt.Errorf("the probe failed at %d of %d addresses", len(failures), len(results))
}
