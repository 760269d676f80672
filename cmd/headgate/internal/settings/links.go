package settings

import (
	"regexp"
	"slices"
	"strings"
)

// Kubernetes and Docker's links describe each service in variables that start with
// its name. For a service named headgate or headgate-upstream, they look like ours.
var (
	linkVariable = regexp.MustCompile(`^\w+_(` +
		`SERVICE_HOST=|SERVICE_PORT(_\w+)?=\d+$|` +
		`PORT=(tcp|udp|sctp)://|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?=)`)
	// Docker also gives the link's name, and each of the linked container's own variables.
	linkName = regexp.MustCompile(`^(\w+)_NAME=/[^/]+/[^/]+$`)
)

// withoutLinks returns the variables that describe no service.
func withoutLinks(environment []string) []string {
	var copied []string
	for _, variable := range environment {
		if match := linkName.FindStringSubmatch(variable); match != nil {
			copied = append(copied, match[1]+"_ENV_")
		}
	}
	return slices.DeleteFunc(slices.Clone(environment), func(variable string) bool {
		isCopied := slices.ContainsFunc(copied, func(prefix string) bool { return strings.HasPrefix(variable, prefix) })
		return isCopied || linkVariable.MatchString(variable) || linkName.MatchString(variable)
	})
}
