package limits

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/cmd/headgate/e2e/internal/harness"
	"github.com/headgate-kafka/headgate/wire"
)

const firstFetchWithHints = 16

var proxyTrials = map[string]func(*trial){
	"Fetch response that keeps its leader hints": func(x *trial) {
		fetch := x.serveFetches(func(response *kmsg.FetchResponse, n int) {
			response.Brokers = []kmsg.FetchResponseBroker{{NodeID: 1, Host: "127.0.0.1", Port: 1}}
			fit(n, func(padding int) int {
				response.Topics[0].Partitions[0].RecordBatches = make([]byte, padding)
				return len(wire.AppendResponse(nil, 0, response))
			})
		})
		for n, want := range map[int]int{x.limit: 1, x.limit + 1: 0} {
			response, err := fetch(n)
			if x.must(err); len(response.Brokers) != want {
				x.Errorf("a response of %d bytes has %d hints, want %d", n, len(response.Brokers), want)
			}
		}
	},
	"Request that is shared":           fanInLimit("sender.go", "maxRequestBytes", "TestAProducerComesBackAfterALargeRequest"),
	"Partitions in a shared Produce":   fanInLimit("produce.go", "maxRequestPartitions", "TestFanInKeepsToItsLimits"),
	"Requests of one client in a pool": fanInLimit("sender.go", "maxSenderRequests", "TestFanInKeepsToItsLimits"),
	"Requests merged into one":         fanInLimit("plan.go", "maxMergedRequests", "TestFanInKeepsToItsLimits"),
	"Batch that is fused":              fanInLimit("fuse.go", "maxPartBytes", "TestFanInKeepsToItsLimits"),
	"Fused batch":                      fanInLimit("fuse.go", "maxFusedBytes", "TestFanInKeepsToItsLimits"),
	"Memory for the requests of one pool": func(x *trial) {
		x.serveProxy(func(header wire.RequestHeader, _ []byte) (kmsg.Response, bool) {
			return nil, header.Key == wire.Produce
		}, "fan.in=true", "num.network.threads=1")
		const size = 60 << 10
		request := produceRequest(x.batchOfSize(size, wire.Uncompressed))
		fitting := x.limit/size + 1
		for range fitting + 3 {
			x.dial().send(request)
		}
		x.waitForMetric(fitting+3, "headgate_connections", `listener="PLAINTEXT"`)
		harness.Eventually(x, "the pool to be full", func() bool {
			shared := int(x.server.Metric("headgate_fan_in_clients"))
			return shared == fitting && int(x.server.Metric("headgate_fan_in_requests_total")) == fitting
		})
	},
	"Response that names the cluster id": func(x *trial) {
		x.definedIn("handlers/proxy/internal/relay/cluster_id.go", "maxClusterIDResponseBytes")
	},
	"What follows the records of a streamed response": func(x *trial) {
		fetch := x.serveFetches(func(response *kmsg.FetchResponse, n int) {
			before := len(response.AppendTo(nil)) - 1 // The count of its tags comes last.
			padTags(&response.UnknownTags, n, func() int { return len(response.AppendTo(nil)) - before })
		})
		x.bothSides(func(n int) error {
			_, err := fetch(n)
			return err
		})
	},
	"Response during Headgate's own login": func(x *trial) {
		var size atomic.Int64
		size.Store(100)
		x.serveProxy(func(header wire.RequestHeader, _ []byte) (kmsg.Response, bool) {
			if header.Key != wire.SASLAuthenticate {
				return nil, false
			}
			response := &kmsg.SASLAuthenticateResponse{Version: header.Version}
			response.SASLAuthBytes = make([]byte, int(size.Load())-len(wire.AppendResponse(nil, 0, response)))
			return response, true
		}, x.credentials("PLAIN"), "upstream.auth=own", "upstream.allow.unauthenticated=true")
		x.bothSides(func(n int) error {
			size.Store(int64(n))
			if x.dial().answered(&kmsg.HeartbeatRequest{}) != nil {
				return errors.New("the login fails: " + x.server.WaitForLog("above the limit"))
			}
			return nil
		})
		size.Store(100)
	},
	"SCRAM iterations that a broker asks of Headgate": func(x *trial) {
		x.bothSides(func(n int) error {
			var proved atomic.Bool
			address := x.startBroker(func(header wire.RequestHeader, body []byte) (kmsg.Response, bool) {
				request := kmsg.SASLAuthenticateRequest{Version: header.Version}
				if header.Key != wire.SASLAuthenticate || wire.Decode(&request, body) != nil {
					return nil, false
				}
				if strings.Contains(string(request.SASLAuthBytes), ",p=") {
					proved.Store(true)
					return nil, true
				}
				_, nonce, _ := strings.Cut(string(request.SASLAuthBytes), ",r=")
				return &kmsg.SASLAuthenticateResponse{SASLAuthBytes: fmt.Appendf(nil, "r=%sx,s=c2FsdA==,i=%d", nonce, n)}, true
			})
			server := harness.Launch(x, harness.Options{
				Arguments: []string{"--upstream=" + address, "--upstream-connect-timeout-ms=10m"}, Config: x.credentials("SCRAM-SHA-256"), WithoutRace: true,
			})
			defer server.Kill()
			harness.Eventually(x, "a proof or a refusal", func() bool { return proved.Load() || !server.Running() || len(server.LogLines("SCRAM iterations")) > 0 })
			if proved.Load() {
				return nil
			}
			server.WaitForLog("SCRAM iterations")
			return errors.New("the login fails")
		})
	},
}

func fanInLimit(file, name, test string) func(*trial) {
	return func(x *trial) {
		x.definedIn("handlers/proxy/internal/fanin/"+file, name)
		x.triedIn("cmd/headgate/e2e/proxy/fan_in_test.go", test)
	}
}

// script answers a request in the mock broker's place. With no response, a handled request is left waiting.
type script func(header wire.RequestHeader, body []byte) (response kmsg.Response, handled bool)

func (x *trial) serveProxy(answer script, settings ...string) {
	x.backend = []string{"--upstream=" + x.startBroker(answer)}
	x.serve(append(settings, "upstream.connect.timeout.ms=10m")...)
	x.server.WaitUntilReady()
}

// serveFetches returns a way to fetch, through the proxy, a response that shape has given a size.
func (x *trial) serveFetches(shape func(response *kmsg.FetchResponse, n int)) func(n int) (*kmsg.FetchResponse, error) {
	var size atomic.Int64
	x.serveProxy(func(header wire.RequestHeader, _ []byte) (kmsg.Response, bool) {
		if header.Key != wire.Fetch {
			return nil, false
		}
		response := &kmsg.FetchResponse{Version: header.Version, Topics: []kmsg.FetchResponseTopic{
			{Partitions: []kmsg.FetchResponseTopicPartition{kmsg.NewFetchResponseTopicPartition()}},
		}}
		shape(response, int(size.Load()))
		return response, true
	})
	return func(n int) (*kmsg.FetchResponse, error) {
		size.Store(int64(n))
		return ask[*kmsg.FetchResponse](x.dial(), &kmsg.FetchRequest{Version: firstFetchWithHints})
	}
}

func (x *trial) credentials(mechanism string) string {
	return "upstream.credentials.file=" + harness.WriteFile(x, "credentials", "mechanism="+mechanism+"\nusername=alice\npassword=secret")
}

// startBroker starts a mock cluster of one broker. Its connections end with the proxy.
func (x *trial) startBroker(answer script) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	x.must(err)
	x.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			go serveAsBroker(&client{socket: socket}, answer)
		}
	}()
	return listener.Addr().String()
}

func serveAsBroker(proxy *client, answer script) {
	defer proxy.close()
	for {
		frame, err := proxy.readFrame()
		if err != nil {
			return
		}
		header, body, err := wire.ReadRequestHeader(frame)
		if err != nil {
			return
		}
		var response kmsg.Response
		var handled bool
		if answer != nil {
			response, handled = answer(header, body)
		}
		if !handled {
			response = ordinaryResponse(header.Key, netip.MustParseAddrPort(proxy.socket.LocalAddr().String()))
		}
		if response != nil {
			response.SetVersion(header.Version)
			proxy.write(framed(wire.AppendResponse(nil, header.CorrelationID, response)))
		}
	}
}

func ordinaryResponse(key wire.APIKey, self netip.AddrPort) kmsg.Response {
	switch key {
	case wire.APIVersions:
		response := &kmsg.ApiVersionsResponse{}
		for _, key := range []wire.APIKey{wire.Produce, wire.Fetch, wire.Metadata, wire.SASLHandshake, wire.APIVersions, wire.SASLAuthenticate} {
			response.ApiKeys = append(response.ApiKeys, kmsg.ApiVersionsResponseApiKey{ApiKey: int16(key), MaxVersion: key.MaxVersion()})
		}
		return response
	case wire.Metadata:
		return &kmsg.MetadataResponse{Brokers: []kmsg.MetadataResponseBroker{{NodeID: 1, Host: self.Addr().String(), Port: int32(self.Port())}}}
	default:
		return kmsg.ResponseForKey(int16(key))
	}
}
