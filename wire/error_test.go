package wire_test

import (
	"testing"

	"github.com/headgate-kafka/headgate/wire"
)

// These are the codes that kerr does not settle. TestErrorCodesAreKafkas asks Kafka about all of them.
func TestErrorCodesAreNamedAndJudgedAsInKafka(t *testing.T) {
	for code, want := range map[wire.ErrorCode]struct {
		name      string
		retriable bool
	}{
		-1: {"UNKNOWN_SERVER_ERROR", false}, 0: {"NONE", false}, 6: {"NOT_LEADER_OR_FOLLOWER", true},
		8: {"BROKER_NOT_AVAILABLE", false}, 51: {"CONCURRENT_TRANSACTIONS", true}, 122: {"SHARE_SESSION_NOT_FOUND", true},
		123: {"INVALID_SHARE_SESSION_EPOCH", true}, 9999: {"Kafka error 9999", false},
	} {
		if code.String() != want.name || code.Retriable() != want.retriable {
			t.Errorf("code %d is %v, retriable %v; want %+v", code, code, code.Retriable(), want)
		}
	}
}
