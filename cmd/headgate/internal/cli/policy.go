package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/exit"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/policyfile"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/server"
	"github.com/headgate-kafka/headgate/cmd/headgate/internal/settings"
	"github.com/headgate-kafka/headgate/handlers/policy"
)

func newPolicyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "policy",
		Short: "Ask what a policy file allows",
		Args:  cobra.NoArgs,
		RunE:  func(*cobra.Command, []string) error { return exit.Usagef("policy needs the command explain") },
	}
	explain := withSettings(&cobra.Command{
		Use:   "explain PRINCIPAL OPERATION TYPE [NAME]",
		Short: "Print whether a principal may do something, and by which rule",
		Long: `Print whether a principal may do something, and by which rule. It exits with 1 if that is denied.

  headgate policy explain User:alice Write topic orders-eu --policy-file policy.yaml
  headgate policy explain User:bob Describe cluster --config server.properties

TYPE is topic, group, transactional_id or cluster.`,
	}, sameAsServe, explainPolicy)
	explain.Args = cobra.RangeArgs(3, 4)
	command.AddCommand(explain)
	return command
}

func explainPolicy(command *cobra.Command, config *settings.Config) error {
	arguments := command.Flags().Args()
	principal, act, err := parseQuestion(arguments)
	switch {
	case err != nil:
		return exit.Usagef("%w", err)
	case config.PolicyFile == "":
		return exit.Usagef("name the policy with --policy-file, or with --config")
	}
	enforced, err := server.OpenPolicy(config)
	if err != nil {
		return err
	}
	outcome, verb := enforced.Explain(principal, act), "may"
	if !outcome.Allowed {
		verb, err = "may not", errors.New("denied")
	}
	fmt.Fprintf(command.OutOrStdout(), "%s %s %s %s %q: %s\n", principal, verb, arguments[1], arguments[2], act.Name, outcome.Reason)
	return err
}

func parseQuestion(arguments []string) (principal string, act policy.Act, err error) {
	if err := policyfile.CheckPrincipal(arguments[0]); err != nil {
		return "", act, err
	}
	if act.Operation, act.Type, err = policyfile.ParseAct(arguments[1], arguments[2]); err != nil {
		return "", act, err
	}
	switch {
	case act.Type == kmsg.ACLResourceTypeCluster:
		act.Name = policy.ClusterName
	case len(arguments) < 4:
		return "", act, fmt.Errorf("name the %s", arguments[2])
	default:
		act.Name = arguments[3]
	}
	return arguments[0], act, nil
}
