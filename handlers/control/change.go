package control

import (
	"fmt"

	"github.com/rs/zerolog"

	"github.com/headgate-kafka/headgate/handlers/internal/dispatch"
	"github.com/headgate-kafka/headgate/wire"
)

// apply makes the changes of a caller that admit has let through, and logs them.
func (p *Plane) apply(call *dispatch.Call, changes []Change, validateOnly bool) *wire.Error {
	if len(changes) == 0 {
		return nil
	}
	named := make(map[string]bool, len(changes))
	for _, change := range changes {
		if named[change.Name] {
			return invalid("%.100s is named twice", change.Name)
		}
		named[change.Name] = true
	}
	if err := p.config.Alter(changes, validateOnly); err != nil {
		p.audit(p.config.Logger.Warn().Err(err), call, changes).Msg("refused a change of settings over the control plane")
		return &wire.Error{Code: wire.InvalidConfig, Message: fmt.Sprintf("%.4000s", err)}
	}
	if !validateOnly {
		// Logged at any level, or raising log.level would hide who raised it.
		p.audit(p.config.Logger.Log().Str(zerolog.LevelFieldName, zerolog.LevelInfoValue), call, changes).Msg("changed settings over the control plane")
	}
	return nil
}

// audit shows a value only if its setting is known not to be a secret. One with
// an unknown name may be a password that was meant for Kafka.
func (p *Plane) audit(event *zerolog.Event, call *dispatch.Call, changes []Change) *zerolog.Event {
	public := make(map[string]bool)
	for _, setting := range p.config.Describe() {
		public[setting.Name] = !setting.Sensitive
	}
	summaries := make([]string, len(changes))
	for index, change := range changes {
		switch {
		case change.Delete:
			summaries[index] = change.Name + " deleted"
		case public[change.Name]:
			summaries[index] = change.Name + "=" + change.Value
		default:
			summaries[index] = change.Name + "=[hidden]"
		}
	}
	return event.Str("principal", call.Principal()).Stringer("peer", call.Peer().Remote()).Strs("changes", summaries)
}

func invalid(format, name string) *wire.Error {
	return &wire.Error{Code: wire.InvalidRequest, Message: fmt.Sprintf(format, name)}
}
