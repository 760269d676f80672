package clientfile

import (
	"errors"
	"regexp"
	"strings"
)

const jaasValue = `"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[^\s;"']+`

var (
	jaasOption = regexp.MustCompile(`([\w.$-]+)\s*=\s*(` + jaasValue + `)`)
	jaasModule = regexp.MustCompile(`^([\w.$]+)\s+(?i:required|requisite|sufficient|optional)((?:\s*` + jaasOption.String() + `)*)\s*;?$`)
	jaasEscape = regexp.MustCompile(`\\.`)
)

// parseJAAS returns the options of a login module for PLAIN or SCRAM. Its errors
// quote nothing, because any part of a malformed line may be the password.
func parseJAAS(text string) (map[string]string, error) {
	module := jaasModule.FindStringSubmatch(text)
	switch {
	case module == nil:
		return nil, errors.New(`want one module, as in PlainLoginModule required username="NAME" password="PASSWORD"; with a backslash at the end of each line that continues`)
	case !strings.HasSuffix(module[1], "PlainLoginModule") && !strings.HasSuffix(module[1], "ScramLoginModule"):
		return nil, errors.New("only PlainLoginModule and ScramLoginModule are supported")
	}
	options := map[string]string{}
	for _, option := range jaasOption.FindAllStringSubmatch(module[2], -1) {
		options[option[1]] = unquote(option[2])
	}
	if strings.EqualFold(options["tokenauth"], "true") {
		return nil, errors.New("a login with a delegation token is not supported")
	}
	return options, nil
}

// unquote follows Java's StreamTokenizer, where a backslash before any character but
// a few letters stands for that character.
func unquote(value string) string {
	if value[0] != '"' && value[0] != '\'' {
		return value
	}
	return jaasEscape.ReplaceAllStringFunc(value[1:len(value)-1], func(escape string) string {
		if at := strings.Index("abfnrtv", escape[1:]); at >= 0 {
			return "\a\b\f\n\r\t\v"[at : at+1]
		}
		return escape[1:]
	})
}
