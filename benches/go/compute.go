package main

import (
	"runtime"
	"sync"
	"time"
)

//go:noinline
func spin(steps int) uint64 {
	state := uint64(1)
	for range steps {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	return state
}

type work struct {
	steps  int
	answer uint64
}

func newWork(j job) work { return work{j.get("spins"), spin(j.get("spins"))} }

func (w work) perform() { check(spin(w.steps) == w.answer, "wrong answer") }

func pipeline(j job) float64 {
	n, work := j.get("n"), newWork(j)
	items := make(chan int, j.get("capacity"))
	start := time.Now()
	go func() {
		for item := range n {
			work.perform()
			items <- item
		}
	}()
	for item := range n {
		check(<-items == item, "wrong item")
		work.perform()
	}
	return nanosEach(start, n) / 1e3
}

func compute(j job) float64 {
	tasks, work := j.get("n"), newWork(j)
	start := time.Now()
	finished := sumOf(tasks, func(id int) int {
		work.perform()
		return id
	})
	check(finished == sumBelow(tasks), "a goroutine was lost")
	return millis(time.Since(start))
}

func surprise(j job) float64 {
	rounds, polls, work := j.get("n"), j.get("polls"), newWork(j)
	results := make(chan int, 1)
	var spent time.Duration
	for round := range rounds {
		for id := range polls {
			go func() { results <- id }()
			check(<-results == id, "wrong result")
		}
		start := time.Now()
		go func() {
			work.perform()
			results <- round
		}()
		work.perform()
		check(<-results == round, "wrong result")
		spent += time.Since(start)
	}
	return millis(spent) / float64(rounds)
}

func convoy(j job) float64 {
	each, tasks := j.split("each")
	work, counter := newWork(j), 0
	var lock sync.Mutex
	start := time.Now()
	added := sumOf(tasks, func(int) int {
		for range each {
			lock.Lock()
			work.perform()
			counter++
			lock.Unlock()
			runtime.Gosched()
		}
		return each
	})
	check(counter == added, "an increment was lost")
	return millis(time.Since(start))
}
