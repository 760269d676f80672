//go:build interop

package wire_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/headgate-kafka/headgate/bench/kafka"
	"github.com/headgate-kafka/headgate/wire"
)

func TestErrorCodesAreKafkas(t *testing.T) {
	output, err := kafka.Run(t.Context(), "testdata/ErrorCodes.java")
	if err != nil {
		t.Fatal(err)
	}
	var code wire.ErrorCode
	for line := range strings.Lines(output) {
		if _, err := fmt.Sscan(line, &code); err != nil {
			t.Fatal(err)
		}
		if ours := fmt.Sprintln(int(code), code, code.Retriable()); ours != line {
			t.Errorf("Kafka has %q, and we have %q", line, ours)
		}
	}
	if code != wire.ControllerIDNotRegistered {
		t.Errorf("Kafka's last code is %d, and ours is %d", code, wire.ControllerIDNotRegistered)
	}
}
