package storage_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/rs/zerolog"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/headgate-kafka/headgate/handlers/broker/internal/filesystem/simulated"
	"github.com/headgate-kafka/headgate/handlers/broker/internal/storage"
	"github.com/headgate-kafka/headgate/wire"
)

// Each record of a transaction has the transaction's number as its value. So has the offset that it commits, in a
// group that is named after its producer. In the compacted topic each also overwrites its producer's own key.

const offsetPart = "offset" // stands beside the topics' names

type fate int

const (
	open fate = iota
	committing
	committed
	aborting // or aborted
)

// deal is one transaction, as its producer knows it.
type deal struct {
	producer int
	parts    []string // all that it has tried to write
	unsure   bool     // the last of those was not acknowledged
	fate     fate
}

// ledger is all that the producers know at one moment.
type ledger struct {
	producers [3]transactor
	deals     []deal
}

// dealing is a workload of transactions: three producers, of both protocols, take turns at random.
type dealing struct {
	*workload
	ledger ledger // guarded by the workload's lock
}

func newDealing(seed uint64) *dealing {
	return &dealing{newWorkload(seed), ledger{producers: [...]transactor{newTransactor("old", 1), newTransactor("new", 2), newTransactor("newer", 2)}}}
}

func (d *dealing) snapshot() (copied ledger) {
	d.note(func(*promises) { copied = ledger{d.ledger.producers, slices.Clone(d.ledger.deals)} })
	return copied
}

// act has a producer do something, and notes what it knows before and after.
func (d *dealing) act(number int, before func(*deal), action func(*transactor) error, after func(*deal)) error {
	var p transactor
	d.note(func(*promises) {
		before(&d.ledger.deals[number])
		p = d.ledger.producers[d.ledger.deals[number].producer]
	})
	if err := d.attempt(func() error { return action(&p) }); err != nil {
		return err
	}
	d.note(func(*promises) {
		after(&d.ledger.deals[number])
		d.ledger.producers[d.ledger.deals[number].producer] = p
	})
	return nil
}

func (d *dealing) write(number int, part string, synced bool) error {
	return d.act(number, func(t *deal) { t.parts, t.unsure = append(slices.Clip(t.parts), part), true }, func(p *transactor) error {
		value := strconv.Itoa(number)
		if part == offsetPart {
			return p.sendOffset(d.coordinator, d.store, p.TransactionalID, plainTopic, int64(number))
		}
		return p.send(d.coordinator, d.store.Topic(part), synced,
			record{key: value, value: value, timestamp: epoch}, record{key: p.TransactionalID, value: value, timestamp: epoch})
	}, func(t *deal) { t.unsure = !synced })
}

func (d *dealing) commit(number int) error {
	return d.act(number, func(t *deal) { t.fate = committing },
		func(p *transactor) error { return p.end(d.coordinator, true) }, func(t *deal) { t.fate = committed })
}

func (d *dealing) abort(number int, how func(*transactor) error) error {
	return d.act(number, func(t *deal) { t.fate = aborting }, how, func(*deal) {})
}

func (d *dealing) run(steps int) error {
	defer d.close()
	err := d.attempt(d.restart)
	takeOver := func(p *transactor) error { return p.takeOver(d.coordinator) }
	for i, p := range d.ledger.producers {
		if err == nil {
			err = d.attempt(func() error { return takeOver(&p) })
			d.note(func(*promises) { d.ledger.producers[i] = p })
		}
	}
	current := map[int]int{} // each producer's open transaction
	for step := 1; step <= steps && err == nil; step++ {
		d.clock.Add(1)
		producer := d.random.IntN(len(d.ledger.producers))
		number, begun := current[producer]
		if !begun {
			number = len(d.ledger.deals)
			current[producer] = number
			d.note(func(*promises) { d.ledger.deals = append(d.ledger.deals, deal{producer: producer}) })
		}
		left := slices.DeleteFunc([]string{plainTopic, compactedTopic, offsetPart}, func(part string) bool {
			return slices.Contains(d.ledger.deals[number].parts, part)
		})
		switch choice := d.random.IntN(12); {
		case !begun || choice < 5 && len(left) > 0:
			err = d.write(number, left[d.random.IntN(len(left))], true)
		case choice == 5 && len(left) > 0 && left[0] != offsetPart: // as with acks=0
			err = d.write(number, left[0], false)
			if err == nil {
				err = d.commit(number)
			}
		case choice < 9:
			err = d.commit(number)
		case choice < 11:
			err = d.abort(number, func(p *transactor) error { return p.end(d.coordinator, false) })
		default:
			err = d.abort(number, takeOver)
		}
		if d.ledger.deals[number].fate != open {
			delete(current, producer)
		}
		if err == nil && step%15 == 0 {
			err = d.attempt(func() error { return d.store.Maintain() })
		}
		if err == nil && step%40 == 0 {
			err = d.attempt(d.restart)
		}
	}
	return err
}

// Whether the producers outlive the server's crash.
const survive, die = true, false

// audit starts on what a crash left. Nothing unfinished may show. Then the producers come back, and afterwards each
// transaction must be all there or not at all, as its producer was told.
func (d *dealing) audit(disk *simulated.Disk, known ledger, survived bool) (err error) {
	var output logBuffer
	options := d.options(disk, zerolog.New(&output).Level(zerolog.WarnLevel))
	store, err := storage.Open(options)
	if err != nil {
		return err
	}
	defer func() {
		if text := output.String(); strings.Contains(text, `"level":"error"`) || strings.Contains(text, "does not account for") {
			err = errors.Join(err, errors.New("the crash was taken for damage"))
		}
		if err = errors.Join(err, store.Close()); err != nil {
			err = fmt.Errorf("%w\n%s", err, output.String())
		}
	}()
	c, err := openCoordinators(store, options.Now, options.Logger)
	if err != nil || len(known.deals) == 0 {
		if err == nil {
			c.Close()
		}
		return err
	}
	defer c.Close()

	seen, err := visibleParts(store, c, known, false)
	for number := range seen {
		if fate := known.deals[number].fate; fate != committing && fate != committed {
			err = errors.Join(err, fmt.Errorf("%v of transaction %d can be read, which is not committed", seen[number], number))
		}
	}
	known.deals = slices.Clone(known.deals)
	if err = cmp.Or(err, known.resume(c, survived)); err != nil {
		return err
	}
	if seen, err = visibleParts(store, c, known, true); err != nil {
		return err
	}
	return known.compare(seen)
}

// resume has survivors commit what was acknowledged in full, and then fences all the producers.
func (l *ledger) resume(c *coordinators, survived bool) error {
	for number := range l.deals {
		if t := &l.deals[number]; survived && (t.fate == open || t.fate == committing) && !t.unsure && len(t.parts) > 0 {
			if err := l.producers[t.producer].end(c, true); err != nil {
				return fmt.Errorf("transaction %d cannot be committed after the crash: %w", number, err)
			}
			t.fate = committed
		}
	}
	for _, p := range l.producers {
		before := p.Identity
		if err := p.takeOver(c); err != nil || p.ProducerID != before.ProducerID || p.Epoch <= before.Epoch {
			return errors.Join(err, fmt.Errorf("%v follows %v", p.Identity, before))
		}
	}
	return nil
}

// visibleParts returns what consumers can see of each transaction. With settled, none may be open any more.
func visibleParts(store *storage.Store, c *coordinators, known ledger, settled bool) (map[int][]string, error) {
	seen := map[int][]string{}
	for _, topic := range []string{plainTopic, compactedTopic} {
		log := store.Topic(topic).Partition(0)
		if _, end := log.Offsets(); settled && log.StableOffset() != end {
			return nil, fmt.Errorf("a transaction hangs in %s: %v", topic, log.OpenTransactions())
		}
		records, err := readCommitted(log, 0, 250)
		if err != nil {
			return nil, err
		}
		for _, r := range records {
			number, _ := strconv.Atoi(r.value)
			if r.key == r.value {
				seen[number] = append(seen[number], topic)
			} else if seen[number] == nil {
				return nil, fmt.Errorf("%s has only half a batch of transaction %d", topic, number)
			}
		}
		for _, p := range known.producers { // An aborted record must not have superseded a committed one.
			want := ""
			for _, r := range records {
				if number, _ := strconv.Atoi(r.value); r.key == r.value && known.producers[known.deals[number].producer].Sender == p.Sender {
					want = r.value
				}
			}
			if got := latest(records)[p.TransactionalID]; settled && got != want {
				return nil, fmt.Errorf("the key %s of %s is %q, want %q", p.TransactionalID, topic, got, want)
			}
		}
	}
	for _, p := range known.producers {
		fetched := await(c.Offsets().Fetch, &kmsg.OffsetFetchRequest{
			Version: 7, Group: p.TransactionalID, RequireStable: settled, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: plainTopic, Partitions: []int32{0}}},
		}).Topics[0].Partitions[0]
		if fetched.ErrorCode != 0 {
			return nil, wire.ErrorCode(fetched.ErrorCode)
		}
		if fetched.Offset >= 0 {
			seen[int(fetched.Offset)] = append(seen[int(fetched.Offset)], offsetPart)
		}
	}
	return seen, nil
}

func (l *ledger) compare(seen map[int][]string) error {
	overwritten := map[int]bool{} // by producer: a later transaction has committed an offset
	for number, t := range slices.Backward(l.deals) {
		var want []string
		if t.fate == committed || t.fate == committing && seen[number] != nil {
			want = slices.DeleteFunc(slices.Clone(t.parts), func(part string) bool { return part == offsetPart && overwritten[t.producer] })
			overwritten[t.producer] = overwritten[t.producer] || slices.Contains(t.parts, offsetPart)
		}
		if !slices.Equal(slices.Sorted(slices.Values(seen[number])), slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("transaction %d, %+v, shows in %v", number, t, seen[number])
		}
	}
	return nil
}

func TestPowerCutAtEveryWriteAndSyncOfTransactions(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		d := newDealing(seed)
		var cuts int
		swapped := map[string]bool{}
		atEveryChange(t, d.disk, func(call simulated.Call, number uint64) error {
			if call.Operation == simulated.RenameFile && strings.HasSuffix(call.Path, ".log.cleaned") {
				swapped[strings.Split(call.Path, "/")[2]] = true
			}
			cuts++
			known := d.snapshot()
			survived := (seed+number)%2 == 0
			return cmp.Or(d.audit(d.disk.AfterPowerCut(0), known, survived), d.audit(d.disk.AfterPowerCut(seed<<32|number), known, !survived))
		})
		check(t, d.run(70))
		check(t, d.audit(d.disk.AfterPowerCut(0), d.snapshot(), survive))
		same(t, "logs that were compacted", slices.Sorted(maps.Keys(swapped)), []string{"__consumer_offsets-0", "compacted-0"})
		fates := map[fate]int{}
		for _, each := range d.ledger.deals {
			fates[each.fate]++
		}
		same(t, "some were committed, and some aborted", fates[committed] > 0 && fates[aborting] > 0, true)
		t.Logf("cut the power at %d calls, in %d commits and %d aborts", cuts, fates[committed], fates[aborting])
	})
}

// A start acts on decisions that after a kill need not be durable, and may itself be cut short.
func TestPowerCutWhileFinishingTransactions(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		d := newDealing(seed)
		atEveryChange(t, d.disk, func(_ simulated.Call, number uint64) error {
			known, disk := d.snapshot(), d.disk.AfterKill()
			if number%3 == 0 {
				disk = d.disk.AfterPowerCut(seed<<32 | number)
			}
			options := d.options(disk, zerolog.Nop())
			store, err := storage.Open(options)
			if err != nil {
				return err
			}
			c, err := openCoordinators(store, options.Now, options.Logger)
			if err == nil {
				c.Close()
				if topic := store.Topic(plainTopic); topic != nil { // One partition's markers survive, and the others' need not.
					_, end := topic.Partition(0).Offsets()
					err = syncTo(topic.Partition(0), end)
				}
			}
			return errors.Join(err, d.audit(disk.AfterPowerCut(0), known, die), store.Close())
		})
		check(t, d.run(45))
	})
}

func TestFaultAtEveryCallOfTransactions(t *testing.T) {
	eachSeed(t, func(t *testing.T, seed uint64) {
		for target := int64(1); ; target++ {
			d := newDealing(seed)
			var calls atomic.Int64
			var failed simulated.Call
			d.disk.Intercept(func(call simulated.Call) error {
				if calls.Add(1) != target {
					return nil
				}
				failed = call
				return syscall.EIO
			})
			err := d.run(20)
			if calls.Load() < target {
				t.Logf("failed each of %d calls", calls.Load())
				return
			}
			if err = cmp.Or(err, d.audit(d.disk.AfterPowerCut(seed<<32|uint64(target)), d.snapshot(), survive)); err != nil {
				t.Fatalf("after call %d, %s %s, failed: %v", target, failed.Operation, failed.Path, err)
			}
		}
	})
}
