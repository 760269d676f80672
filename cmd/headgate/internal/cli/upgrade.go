package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
)

func newUpgradeCommand() *cobra.Command {
	var pid int
	command := &cobra.Command{
		Use:   "upgrade",
		Short: "Replace the server on this machine, without closing its ports",
		Long: `Replace the server on this machine, without closing its ports.

The server starts the binary that is now at its path, with the settings read afresh, and hands
over to it. If the new process fails, the old one serves on. This command sends SIGUSR2, waits
for the outcome, and prints the new process's id. Run it as root or as the server's user.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if !command.Flags().Changed("pid") {
				if pid, err = onlyServer(); err != nil {
					return err
				}
			} else if pid <= 0 {
				return exit.Usagef("--pid is %d, and must be a process id", pid)
			}
			ctx, stop := untilSignal(command)
			defer stop()
			outcome, err := handover.Request(ctx, pid)
			if err != nil {
				return err
			}
			if outcome.Error != "" {
				return fmt.Errorf("process %d was not upgraded: %s", pid, printable.Text(outcome.Error))
			}
			_, _ = fmt.Fprintf(command.ErrOrStderr(), "process %d has handed over to process %d, version %s\n", pid, outcome.PID, printable.Text(outcome.Version))
			_, err = fmt.Fprintln(command.OutOrStdout(), outcome.PID)
			return err
		},
	}
	command.Flags().IntVar(&pid, "pid", 0, "the server's process `id`, if this machine runs more than one")
	return command
}

func onlyServer() (pid int, err error) {
	switch pids, err := handover.Servers(); {
	case err != nil:
		return 0, fmt.Errorf("looking for servers: %w", err)
	case len(pids) == 0:
		return 0, errors.New("found no Headgate server on this machine that can be upgraded")
	case len(pids) > 1:
		return 0, exit.Usagef("this machine runs the servers %v: choose one with --pid", pids)
	default:
		return pids[0], nil
	}
}
