package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/policyfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/top/figure"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

type kickFlags struct {
	http httpFlags
	kick activity.Kick
}

func newKickCommand() *cobra.Command {
	var f kickFlags
	command := &cobra.Command{
		Use:   "kick",
		Short: "Close connections by principal, client id or address",
		Long: "Close the connections of a running server that match every flag given, and print how many.\n" +
			"Clients connect again by themselves; a rule or a quota in --policy-file keeps one in check.\n\n" + accessHelp,
		Example: "  headgate kick --client-id backfill\n  headgate kick --principal User:alice --address 10.2.0.0/16 --dry-run",
		Args:    cobra.NoArgs,
		RunE:    f.run,
	}
	f.http.register(command)
	flags := command.Flags()
	flags.Func("principal", "the `principal`, as in User:alice", setOnce(&f.kick.Principal))
	flags.Func("client-id", "the whole client `id`", setOnce(&f.kick.ClientID))
	flags.Func("address", "an IP `address`, a network such as 10.0.0.0/8, or an address and a port", setOnce(&f.kick.Address))
	flags.BoolVar(&f.kick.DryRun, "dry-run", false, "only count them")
	return command
}

// setOnce refuses a second value, which would otherwise replace the first without a word.
func setOnce(field **string) func(string) error {
	return func(value string) error {
		if *field != nil {
			return fmt.Errorf("it is already %q; run kick once for each", **field)
		}
		*field = &value
		return nil
	}
}

func (f *kickFlags) run(command *cobra.Command, _ []string) error {
	if f.kick.Principal == nil && f.kick.ClientID == nil && f.kick.Address == nil {
		return exit.Usagef("say whom to kick, with --principal, --client-id or --address")
	}
	if principal := f.kick.Principal; principal != nil {
		if strings.HasSuffix(*principal, "*") && !strings.Contains(*principal, "=") { // A certificate's name may end so.
			return exit.Usagef("--principal takes one whole principal, not a pattern such as %q; --address takes a whole network", *principal)
		}
		if err := policyfile.CheckPrincipal(*principal); err != nil {
			return exit.Usagef("--principal: %w", err)
		}
	}
	server, err := f.http.server()
	if err != nil {
		return err
	}
	closed, err := server.Kick(command.Context(), f.kick)
	if err != nil {
		return err
	}
	verb := "closed"
	if f.kick.DryRun {
		verb = "would close"
	}
	_, err = fmt.Fprintln(command.OutOrStdout(), verb, figure.Plural(closed, "connection"))
	return err
}
