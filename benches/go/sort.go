package main

import (
	"slices"
	"sync"
	"time"
)

func quicksort(j job) float64 {
	scatter := func(index uint64) uint64 { return index * 0x9E3779B97F4A7C15 }
	values := make([]uint64, j.get("n"))
	for index := range values {
		value := scatter(uint64(index))
		values[index] = scatter(value ^ value>>29)
	}
	sum := func() (sum uint64) {
		for _, value := range values {
			sum += value
		}
		return sum
	}
	before, start := sum(), time.Now()
	sortInParallel(values, j.get("leaf"))
	elapsed := time.Since(start)
	check(slices.IsSorted(values) && sum() == before, "not sorted")
	return millis(elapsed)
}

func sortInParallel(values []uint64, leaf int) {
	if len(values) <= leaf {
		slices.Sort(values)
		return
	}
	last, smaller := len(values)-1, 0
	pivot := values[last]
	for index, value := range values[:last] {
		values[smaller], values[index] = value, values[smaller]
		if value < pivot {
			smaller++
		}
	}
	values[smaller], values[last] = pivot, values[smaller]
	var halves sync.WaitGroup
	halves.Go(func() { sortInParallel(values[:smaller], leaf) })
	halves.Go(func() { sortInParallel(values[smaller+1:], leaf) })
	halves.Wait()
}
