// Package advice says what to do about a server, where its figures make that plain.
// Each rule is a pure function of a few seconds of reports, and says nothing when in doubt.
package advice

import (
	"cmp"
	"slices"
	"strings"

	"github.com/headgate-kafka/headgate/cmd/headgate/internal/printable"
	"github.com/headgate-kafka/headgate/handlers/activity"
)

const (
	// maxOfAKind keeps one rule from burying the others.
	maxOfAKind = 3
	// A name or a reason in a sentence is cut to so many characters.
	maxNameLength, maxReasonLength = 60, 200
	// maxCommandLength is where a command stops being something to paste.
	maxCommandLength = 1000
)

// Severity is "fault" if clients are failing or stalled, and otherwise "hint".
type Severity string

// In this order they are shown.
const (
	Fault Severity = "fault"
	Hint  Severity = "hint"
)

// Advice is one finding and its remedy. Its text is safe to show, and its command to paste.
type Advice struct {
	Kind     string   `json:"kind"` // names the rule, for scripts
	Severity Severity `json:"severity"`
	Finding  string   `json:"finding"`
	Remedy   string   `json:"remedy"`
	Command  string   `json:"command,omitempty"`
}

// Evidence is what the rules see.
type Evidence struct {
	*activity.Report                    // the sum of Parts
	Parts            []*activity.Report // each second, which tells a lasting trouble from a passing one
	KickCommand      string             // the start of a command that reaches this server
}

// From returns the advice that the evidence supports, the most urgent first.
func From(e Evidence) []Advice {
	all := []Advice{}
	for _, rule := range []func(Evidence) []Advice{
		notReady, brokersDown, brokersStalled, poolsFull, lastingErrors, slowBrokers, loudProducers,
		busyLoops, busyWorkers, throttledClients, droppedVersions, reconnectingClients, smallRequests,
	} {
		found := rule(e)
		all = append(all, found[:min(len(found), maxOfAKind)]...)
	}
	slices.SortStableFunc(all, func(a, b Advice) int { return cmp.Compare(a.Severity, b.Severity) })
	return all
}

// Kick returns the command that closes a client's connections, or nothing if none would be exact. It names
// the principal too, since the users behind one address often all have their library's default client id.
func Kick(start string, client activity.Identity) string {
	command := start + " --client-id " + printable.ShellWord(client.ClientID)
	if loggedIn(client) {
		command += " --principal " + printable.ShellWord(client.Principal)
	}
	command += " --address " + printable.ShellWord(client.Address)
	if strings.ContainsRune(client.ClientID+client.Principal, 0) || len(command) > maxCommandLength { // No argument can hold a NUL.
		return ""
	}
	return command
}

// quoted sets a name apart, so that it cannot pass for a part of the sentence.
func quoted(name string) string {
	return `"` + strings.ReplaceAll(printable.Name(name, maxNameLength), `"`, `\"`) + `"`
}

func loggedIn(client activity.Identity) bool {
	return client.Principal != "" && client.Principal != "User:ANONYMOUS"
}

func describe(client activity.Identity) string {
	text := "Client " + quoted(client.ClientID)
	if loggedIn(client) {
		text += " of " + quoted(client.Principal)
	}
	return text + " at " + printable.Name(client.Address, maxNameLength)
}
