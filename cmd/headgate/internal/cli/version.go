package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
)

func versionLine() string {
	return fmt.Sprintf("headgate %s %s %s/%s\n", version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprint(command.OutOrStdout(), versionLine())
			return err
		},
	}
}
