package policyfile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/policy"
)

// resourceType is a type of resource, with the operations that Kafka has for it.
type resourceType struct {
	key        string
	kind       kmsg.ACLResourceType
	operations []string
}

var resourceTypes = []resourceType{
	{"topic", kmsg.ACLResourceTypeTopic, strings.Fields("Read Write Create Delete Alter Describe DescribeConfigs AlterConfigs All")},
	{"group", kmsg.ACLResourceTypeGroup, strings.Fields("Read Delete Describe DescribeConfigs AlterConfigs All")},
	{"transactional_id", kmsg.ACLResourceTypeTransactionalId, strings.Fields("Write Describe All")},
	{"cluster", kmsg.ACLResourceTypeCluster, strings.Fields("Create Alter Describe DescribeConfigs AlterConfigs IdempotentWrite ClusterAction All")},
}

var (
	separators   = strings.NewReplacer("_", "", "-", "")
	topicPattern = regexp.MustCompile(`^[a-zA-Z0-9._-]{0,249}$`)
)

// sameWord lets DescribeConfigs be written as kafka-acls prints it, DESCRIBE_CONFIGS.
func sameWord(a, b string) bool {
	return strings.EqualFold(separators.Replace(a), separators.Replace(b))
}

func typeKeys() (keys []string) {
	for _, each := range resourceTypes {
		keys = append(keys, each.key)
	}
	return keys
}

// ParseAct reads an operation and the type of resource that it is for.
func ParseAct(operation, typeName string) (kmsg.ACLOperation, kmsg.ACLResourceType, error) {
	at := slices.IndexFunc(resourceTypes, func(each resourceType) bool { return sameWord(each.key, typeName) })
	if at < 0 {
		return 0, 0, fmt.Errorf("%.100q is no type of resource%s", typeName, suggest(typeName, typeKeys()))
	}
	found := resourceTypes[at]
	if !slices.ContainsFunc(found.operations, func(known string) bool { return sameWord(known, operation) }) {
		return 0, 0, fmt.Errorf("%.100q is no operation on a %s%s", operation, found.key, suggest(operation, found.operations))
	}
	parsed, err := kmsg.ParseACLOperation(operation)
	return parsed, found.kind, err
}

// CheckPrincipal refuses a name that no client could have.
func CheckPrincipal(name string) error {
	user, found := strings.CutPrefix(name, "User:")
	switch {
	case !found || user == "" || strings.TrimSpace(user) != user:
		return fmt.Errorf(`%.100q is no principal: want "User:NAME", in quotes and with no space`, name)
	case user != "*" && strings.HasSuffix(user, "*") && !strings.Contains(user, "="):
		return fmt.Errorf(`%.100q: a principal cannot be a prefix; only "User:*" stands for several`, name)
	}
	return nil
}

// parsePattern takes a * at the end for a prefix.
func parsePattern(kind kmsg.ACLResourceType, text string) (name string, prefix bool, err error) {
	name, prefix = strings.CutSuffix(text, "*")
	switch {
	case strings.Contains(name, "*"):
		err = fmt.Errorf("%.100q: a * can stand only at the end", text)
	case kind == kmsg.ACLResourceTypeCluster && text != "*" && text != policy.ClusterName:
		err = errors.New(`the cluster has one name: write cluster: "*"`)
	case kind == kmsg.ACLResourceTypeCluster:
		return policy.ClusterName, false, nil
	case kind == kmsg.ACLResourceTypeTopic && !topicPattern.MatchString(name):
		err = fmt.Errorf("%.100q cannot be a topic's name, which has up to 249 letters, digits, dots, dashes and underscores", text)
	}
	return name, prefix, err
}
