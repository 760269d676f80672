package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/reactor"
	"github.com/headgate-kafka/headgate/wire"
	"github.com/headgate-kafka/headgate/wire/client"
)

// ClientID is what Headgate calls itself in requests of its own.
const ClientID = "headgate"

// nudgeInterval is the shortest time between two refreshes that clients cause.
const nudgeInterval = 250 * time.Millisecond

// discovery belongs to the goroutine that runs Discover.
type discovery struct {
	*Cluster
	loop *reactor.Loop

	connection  *client.Conn // to the last broker that answered, or nil; its methods run on loop
	dialledWith Security     // that connection
	mechanism   string       // to offer when probing for a login
}

// Discover keeps the view fresh until the context ends.
func (c *Cluster) Discover(ctx context.Context, loop *reactor.Loop) {
	d := discovery{Cluster: c, loop: loop, mechanism: "PLAIN"}
	defer d.disconnect()
	for failures := 0; ; {
		err := d.refresh(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.setUnreachable(err)
			if failures++; failures == 1 {
				c.config.Logger.Error().Err(err).Msg("cannot reach the Kafka cluster; retrying until it answers")
			}
			sleep(ctx, client.Backoff{}.Delay(failures), nil)
			continue
		}
		c.config.Changed()
		c.setUnreachable(nil)
		if failures > 0 {
			c.config.Logger.Info().Msg("the Kafka cluster is reachable")
			failures = 0
			for _, target := range c.Targets(AnyNode) {
				target.failure.Store(nil) // the outage's, and no news about this broker
			}
		} else {
			c.logFailures()
		}
		pause := min(nudgeInterval, c.config.RefreshInterval)
		sleep(ctx, pause, nil)
		sleep(ctx, c.config.RefreshInterval-pause, c.nudges)
	}
}

func sleep(ctx context.Context, duration time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(duration):
	}
}

// logFailures names, once each, the addresses that fail while others answer.
func (c *Cluster) logFailures() {
	for _, target := range c.Targets(AnyNode) {
		failed := target.failure.Load()
		if failed != nil && !failed.logged && target.failure.CompareAndSwap(failed, &failure{failed.at, failed.cause, true}) {
			c.config.Logger.Warn().Str("upstream", target.Address).Err(c.explain(failed.cause)).Msg("cannot reach a broker")
		}
	}
}

// refresh asks the broker that answered last, and then each in turn.
func (d *discovery) refresh(ctx context.Context) error {
	if d.connection != nil && d.dialledWith == d.Security() && d.askForBrokers(ctx) == nil {
		return nil
	}
	var reasons []string
	for _, target := range d.Targets(AnyNode) {
		err := d.visit(ctx, target)
		if err == nil {
			d.Reached(target)
			return nil
		}
		d.disconnect()
		if ctx.Err() != nil {
			return ctx.Err()
		}
		target.fail(err)
		reasons = append(reasons, fmt.Sprintf("%s: %v", target.Address, d.explain(err)))
	}
	return errors.New(strings.Join(reasons, "; "))
}

func (d *discovery) visit(ctx context.Context, target *Target) error {
	if d.demandsLogin.Load() {
		if demanded, err := d.probeLogin(ctx, target); demanded || err != nil {
			return err
		}
		d.demandsLogin.Store(false)
	}
	d.connect(target)
	err := d.askForBrokers(ctx)
	if err == nil || d.dialledWith.Credentials != nil || isTimeout(err) {
		return err
	}
	// Kafka hangs up, without a word, on a request made before the login.
	if demanded, _ := d.probeLogin(ctx, target); !demanded {
		return err
	}
	d.demandsLogin.Store(true)
	if len(d.config.Nodes) == 0 {
		d.config.Logger.Warn().Msg("the cluster demands SASL and Headgate has no credentials, so a broker's port opens " +
			"only once a client's metadata has named it, also after a restart; declare the nodes " +
			"(--upstream 1=HOST:PORT,...) or give --upstream-credentials-file")
	}
	return nil
}

func (d *discovery) askForBrokers(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // none, where nil would mean all
	response, err := ask[*kmsg.MetadataResponse](ctx, d, request)
	if err != nil {
		return err
	}
	for _, found := range response.Brokers {
		if found.NodeID >= 0 && found.Host != "" {
			d.Learn(found.NodeID, net.JoinHostPort(found.Host, strconv.Itoa(int(found.Port))))
		}
	}
	d.forgetMissing()
	return nil
}

// probeLogin begins a login and hangs up. Any answer shows that the broker is
// there, and says whether it expects a login.
func (d *discovery) probeLogin(ctx context.Context, target *Target) (demanded bool, err error) {
	d.connect(target)
	defer d.disconnect()
	response, err := ask[*kmsg.SASLHandshakeResponse](ctx, d, &kmsg.SASLHandshakeRequest{Mechanism: d.mechanism})
	if err != nil {
		return false, err
	}
	if len(response.SupportedMechanisms) > 0 {
		// Kafka logs a failed login for each mechanism that it has to refuse.
		d.mechanism = response.SupportedMechanisms[0]
	}
	return wire.ErrorCode(response.ErrorCode) != wire.IllegalSASLState, nil
}

func (d *discovery) connect(target *Target) {
	d.disconnect()
	d.dialledWith = d.Security()
	d.connection = client.NewConn(d.loop, target.Address, client.ConnConfig{
		ClientID: ClientID, TLS: d.dialledWith.TLSFor(target), Credentials: d.dialledWith.Credentials,
		ConnectTimeout: d.config.ConnectTimeout, RequestTimeout: d.config.ConnectTimeout, UnsentTimeout: 2 * d.config.ConnectTimeout,
	})
}

func (d *discovery) disconnect() {
	if d.connection != nil {
		d.loop.Post(d.connection.Close)
		d.connection = nil
	}
}

func ask[Response kmsg.Response](ctx context.Context, d *discovery, request kmsg.Request) (none Response, _ error) {
	type result struct {
		response kmsg.Response
		err      error
	}
	connection, results := d.connection, make(chan result, 1)
	if !d.loop.Post(func() {
		connection.Request(request, func(response kmsg.Response, err error) { results <- result{response, err} })
	}) {
		<-ctx.Done() // the reactor has shut down, which is no news about the cluster
	}
	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case got := <-results:
		if got.err != nil {
			return none, got.err
		}
		return got.response.(Response), nil
	}
}
