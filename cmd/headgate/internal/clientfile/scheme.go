package clientfile

import (
	"errors"
	"regexp"
	"strings"
)

var (
	schemePattern = regexp.MustCompile(`(^|[,=\s])([A-Za-z][A-Za-z0-9_.+-]*)://`)
	// Kafka's clients take any listener's name as a scheme, such as INTERNAL or EXTERNAL_SSL.
	tlsScheme = regexp.MustCompile(`SSL|TLS|^HTTPS$`)
)

// Schemes is what the schemes in a list of addresses ask for.
type Schemes struct{ TLS, Login bool }

// CutSchemes returns a list of addresses without their schemes. PLAINTEXT:// does not
// forbid TLS, because it is also the name of many a listener that has been given TLS.
func CutSchemes(list string) (string, Schemes, error) {
	var asked Schemes
	plaintext := false
	for _, match := range schemePattern.FindAllStringSubmatch(list, -1) {
		scheme := strings.ToUpper(match[2])
		asked.TLS = asked.TLS || tlsScheme.MatchString(scheme)
		asked.Login = asked.Login || strings.HasPrefix(scheme, "SASL_")
		plaintext = plaintext || strings.HasSuffix(scheme, "PLAINTEXT")
	}
	if asked.TLS && plaintext {
		return "", asked, errors.New("some addresses have a scheme with TLS and others one without; all brokers are reached in the same way")
	}
	return schemePattern.ReplaceAllString(list, "$1"), asked, nil
}
