package main

import "time"

func init() { steps["insist"] = insist }

// insist zombies|sleepers N makes that many, and outwaits a check that holds the free PIDs for a moment.
func insist(w words) {
	kind := map[string]fate{"zombies": exits, "sleepers": sleeps}[w.text(0)]
	for left := w.number(1); left > 0; {
		if _, errno := fork(kind, 0); errno == 0 {
			left--
		} else {
			time.Sleep(200 * time.Millisecond)
		}
	}
}
