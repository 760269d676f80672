package cli

import (
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
)

func newConfigCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "config",
		Short: "Show and check settings, and manage users",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return exit.Usagef("config needs one of show, check, add-user and remove-user")
		},
	}
	command.AddCommand(
		withSettings(&cobra.Command{
			Use:   "show",
			Short: "Print each setting's value and where it came from",
		}, sameAsServe, showSettings),
		newCheckCommand(),
		newAddUserCommand(),
		newRemoveUserCommand(),
	)
	return command
}

func sameAsServe() string {
	return settings.SourcesHelp + "\nEvery flag of 'headgate serve' is accepted.\n"
}

func printWarnings(command *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		fmt.Fprintln(command.ErrOrStderr(), "warning:", warning)
	}
}

func newColumns(command *cobra.Command) *tabwriter.Writer {
	return tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
}

func showSettings(command *cobra.Command, config *settings.Config) error {
	printWarnings(command, config.Warnings)
	columns := newColumns(command)
	fmt.Fprintln(columns, "FROM\tSETTING")
	for _, entry := range config.Entries() {
		fmt.Fprintf(columns, "%s\t%s=%s\n", entry.Origin, entry.Key, entry.Value)
	}
	return columns.Flush()
}
