package cli

import (
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top"
)

type topFlags struct {
	http       httpFlags
	once, json bool
	options    top.Options
}

func newTopCommand() *cobra.Command {
	var f topFlags
	command := &cobra.Command{
		Use:   "top",
		Short: "Show who is doing what on a running server, and what to do about it",
		Long: "Show a running server's clients, topics, brokers, connections and errors, with advice\n" +
			"where the figures make that plain. Press ? for the keys.\n\n" + accessHelp,
		Example: "  headgate top\n  headgate top --once\n  headgate top --once --view connections --filter billing --sort latency\n" +
			"  headgate top --once --json | jq .advice",
		Args: cobra.NoArgs,
		RunE: f.run,
	}
	f.http.register(command)
	flags := command.Flags()
	flags.BoolVar(&f.once, "once", false, "watch for one window, print the advice and the tables, and exit; implied without a terminal")
	flags.BoolVar(&f.json, "json", false, "print each window's counts and advice as one line of JSON")
	flags.DurationVar(&f.options.Window, "window", 5*time.Second, "the time over which figures are taken, in whole seconds up to 1m")
	flags.StringVar(&f.options.View, "view", "", "the `view` to start in, or with --once to print whole: "+strings.Join(top.Views(), ", "))
	flags.StringVar(&f.options.Sort, "sort", "", "the `column` to sort by: "+strings.Join(top.Sorts(), ", "))
	flags.StringVar(&f.options.Filter, "filter", "", "show only rows with this `text` in a name, an address or an error")
	return command
}

func (f *topFlags) run(command *cobra.Command, _ []string) (err error) {
	if f.json && f.options.View+f.options.Sort != "" {
		return exit.Usagef("--json prints every table, so it takes no --view and no --sort")
	}
	if err := f.options.Check(); err != nil {
		return exit.Usagef("%w", err)
	}
	if f.options.Server, err = f.http.server(); err != nil {
		return err
	}
	f.options.KickCommand = f.http.kickCommand()
	ctx, stop := untilSignal(command, syscall.SIGHUP)
	defer stop()
	output := command.OutOrStdout()
	width := terminalWidth(output)
	switch {
	case f.json:
		return top.PrintJSON(ctx, f.options, output, f.once)
	case f.once || width == 0 || terminalWidth(command.InOrStdin()) == 0 || os.Getenv("TERM") == "dumb":
		return top.PrintOnce(ctx, f.options, output, width)
	}
	return top.Run(ctx, f.options, command.InOrStdin(), output)
}

// terminalWidth returns 0 for a reader or writer that is no terminal.
func terminalWidth(stream any) int {
	file, ok := stream.(*os.File)
	if !ok {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return width
}
