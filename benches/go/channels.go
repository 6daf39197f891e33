package main

import (
	"slices"
	"sync"
	"time"
)

// large is a 256-byte message.
type large [32]int

func pingPong(j job) float64 {
	ping, pong := make(chan int, j.get("capacity")), make(chan int, j.get("capacity"))
	go func() {
		for ball := range ping {
			pong <- ball + 1
		}
	}()
	trips := divCeil(j.get("n"), 2)
	start := time.Now()
	for ball := range trips {
		ping <- ball
		check(<-pong == ball+1, "wrong reply")
	}
	return nanosEach(start, 2*trips)
}

func produce(to chan<- int, first, last int) {
	for number := first; number <= last; number++ {
		to <- number
	}
}

func consume(from <-chan int) (sum int) {
	for number := range from {
		sum += number
	}
	return sum
}

func produceLarge(to chan<- large, first, last int) {
	var message large
	for number := first; number <= last; number++ {
		for i := range message {
			message[i] = number
		}
		to <- message
	}
}

func consumeLarge(from <-chan large) (sum int) {
	for message := range from {
		check(message[0] == message[31], "a message was torn")
		sum += message[0]
	}
	return sum
}

func fanIn(j job) float64 { return exchange(j, 1, produce, consume) }

func manyToMany(j job) float64 { return exchange(j, j.get("receivers"), produce, consume) }

func manyToManyLarge(j job) float64 {
	return exchange(j, j.get("receivers"), produceLarge, consumeLarge)
}

func exchange[T any](j job, receivers int, produce func(chan<- T, int, int), consume func(<-chan T) int) float64 {
	senders, each := j.split("senders")
	channel := make(chan T, j.get("capacity"))
	start := time.Now()
	var sending sync.WaitGroup
	for range senders {
		sending.Go(func() { produce(channel, 1, each) })
	}
	go func() {
		sending.Wait()
		close(channel)
	}()
	sum := sumOf(receivers, func(int) int { return consume(channel) })
	check(sum == senders*sumBelow(each+1), "wrong sum")
	return nanosEach(start, senders*each)
}

func selectAmong(j job) float64 {
	channels, each := j.split("channels")
	start := time.Now()
	from := make([]chan int, channels)
	for i := range from {
		from[i] = make(chan int, j.get("capacity"))
		go produce(from[i], 1, each)
	}
	sum := 0
	for range channels * each {
		sum += receiveAny(from)
	}
	check(sum == channels*sumBelow(each+1), "wrong sum")
	return nanosEach(start, channels*each)
}

func receiveAny(from []chan int) (number int) {
	switch len(from) {
	case 2:
		select {
		case number = <-from[0]:
		case number = <-from[1]:
		}
	case 4:
		select {
		case number = <-from[0]:
		case number = <-from[1]:
		case number = <-from[2]:
		case number = <-from[3]:
		}
	case 16:
		select {
		case number = <-from[0]:
		case number = <-from[1]:
		case number = <-from[2]:
		case number = <-from[3]:
		case number = <-from[4]:
		case number = <-from[5]:
		case number = <-from[6]:
		case number = <-from[7]:
		case number = <-from[8]:
		case number = <-from[9]:
		case number = <-from[10]:
		case number = <-from[11]:
		case number = <-from[12]:
		case number = <-from[13]:
		case number = <-from[14]:
		case number = <-from[15]:
		}
	default:
		panic("select is written for 2, 4 and 16 channels")
	}
	return number
}

func oneshotPairs(j job) float64 {
	batch, rounds := j.split("batch")
	var group sync.WaitGroup
	start := time.Now()
	for range rounds {
		group.Add(batch)
		for id := range batch {
			go func() {
				question, answer := make(chan int, 1), make(chan int, 1)
				go func() { answer <- <-question + 1 }()
				question <- id
				check(<-answer == id+1, "wrong answer")
				group.Done()
			}()
		}
		group.Wait()
	}
	return nanosEach(start, batch*rounds)
}

func sieve(j job) float64 {
	limit, capacity := max(j.get("n"), 2), j.get("capacity")
	expected, messages := sieveInOneLoop(limit)
	start := time.Now()
	numbers := make(chan int, capacity)
	go func() {
		produce(numbers, 2, limit)
		close(numbers)
	}()
	var primes []int
	for last := numbers; ; {
		prime, open := <-last
		if !open {
			break
		}
		primes = append(primes, prime)
		next := make(chan int, capacity)
		go filter(last, next, prime)
		last = next
	}
	check(slices.Equal(primes, expected), "wrong primes")
	return nanosEach(start, messages)
}

func filter(input <-chan int, output chan<- int, prime int) {
	for number := range input {
		if number%prime != 0 {
			output <- number
		}
	}
	close(output)
}

func sieveInOneLoop(limit int) (primes []int, messages int) {
	for number := 2; number <= limit; number++ {
		passed := slices.IndexFunc(primes, func(prime int) bool { return number%prime == 0 })
		if passed < 0 {
			passed = len(primes)
			primes = append(primes, number)
		}
		messages += 1 + passed
	}
	return primes, messages
}
