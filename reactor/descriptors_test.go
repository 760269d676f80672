package reactor

import "testing"

func TestClientsWaitWhileTheirDescriptorsWouldNotFit(t *testing.T) {
	upstream := serve(t, Config{}, handle(echo))
	for name, listener := range map[string]struct {
		config ListenerConfig
		fit    int64
	}{"session": {handle(echo), 6}, "relay": {relayTo(DialConfig{Address: upstream.address}), 3}} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, Config{Loops: 2, Limits: Limits{MaxDescriptors: 2*loopDescriptors + portDescriptors + 6}}, listener.config)
			var last *testClient
			for range listener.fit {
				last = s.connect()
				last.roundTrip("fits")
			}
			waiting := s.connect()
			waiting.send("patient")
			s.awaitLog("raise the limit on open files")
			if accepted := s.counts().Accepted; accepted != listener.fit {
				t.Fatalf("%d accepted", accepted)
			}
			must(t, last.Close())
			waiting.expect("patient")
		})
	}
}
