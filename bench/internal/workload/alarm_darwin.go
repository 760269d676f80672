package workload

import "time"

// An alarm is a plain timer here: Go waits in kqueue, whose timeout is in nanoseconds.
type alarm struct{ timer *time.Timer }

func newAlarm(ring func()) (*alarm, error) { return &alarm{time.AfterFunc(time.Hour, ring)}, nil }

func (a *alarm) set(wait time.Duration) { a.timer.Reset(wait) }

func (a *alarm) close() { a.timer.Stop() }
