package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// untilSignal returns a context that SIGINT, SIGTERM or one of the others ends. A
// second signal ends the process, which may be stuck on its output.
func untilSignal(command *cobra.Command, others ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(command.Context(), append(others, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
