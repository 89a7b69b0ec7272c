// Package trial learns whether tasks can be created by creating them.
package trial

import "initbox/internal/raw"

// Most is the size of the largest trial.
const Most = raw.MostTasks

// Tasks returns how many of want could be created.
func Tasks(want int) (int, error) { return raw.TryTasks(want) }
