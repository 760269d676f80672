package workload

import "testing"

func TestLedgerCountsEachFaultByItself(t *testing.T) {
	corpus, p := newCorpus(40, 0.5), &partition{index: 3}
	l := newLedger(corpus, []lane{{id: 0, partition: p, written: 70}, {id: 1, partition: p, written: 2}})
	for _, s := range []stamp{{0, 0, 0}, {1, 0, 0}, {0, 69, 0}, {0, 5, 0}, {0, 69, 0}, {1, 1, 0}, {1, 0, 0}} {
		if err := l.enter(3, corpus.appendValue(nil, s)); err != nil {
			t.Fatal(err)
		}
	}
	if l.written != 72 || l.found != 5 || l.doubled != 2 || l.reordered != 1 {
		t.Errorf("written %d, found %d, doubled %d, reordered %d", l.written, l.found, l.doubled, l.reordered)
	}
	damaged := corpus.appendValue(nil, stamp{})
	damaged[stampBytes] ^= 1
	for name, err := range map[string]error{
		"damaged":         l.enter(3, damaged),
		"never written":   l.enter(3, corpus.appendValue(nil, stamp{0, 70, 0})),
		"of no lane":      l.enter(3, corpus.appendValue(nil, stamp{2, 0, 0})),
		"wrong partition": l.enter(4, corpus.appendValue(nil, stamp{0, 1, 0})),
	} {
		if err == nil {
			t.Errorf("%s: the record was accepted", name)
		}
	}
}
