// Package cli holds the commands, one per file. A command writes data to its
// standard output and all else to its standard error. It reports trouble by
// returning an error, which Run prints as one line and turns into the exit code.
package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/handover"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/version"
)

// Run runs the command that arguments name and returns the exit code.
func Run(arguments []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(arguments)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	started := false
	noteStart(root, &started)
	command, err := root.ExecuteC()
	if err == nil {
		return exit.Success
	}
	if !started { // Cobra refused the command line, and its errors carry no type.
		err = exit.Usagef("%w (see '%s --help')", err, command.CommandPath())
	}
	// An error may quote a broker.
	_, _ = fmt.Fprintln(printable.Messages{To: stderr}, "headgate:", err) // There is nowhere left to report a failure.
	handover.ReportFailure(err)
	return exit.Code(err)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "headgate",
		Short:         "A low-latency front end that speaks the Kafka protocol",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate(versionLine())
	root.AddCommand(newServeCommand(), newUpgradeCommand(), newConfigCommand(), newPolicyCommand(), newTopCommand(), newKickCommand(),
		newProduceCommand(), newConsumeCommand(), newBenchCommand(), newVersionCommand())
	return root
}

// noteStart makes every command set *started once its arguments were accepted.
func noteStart(command *cobra.Command, started *bool) {
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, arguments []string) error {
			*started = true
			return run(command, arguments)
		}
	}
	for _, child := range command.Commands() {
		noteStart(child, started)
	}
}
