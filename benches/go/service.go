package main

import (
	"encoding/binary"
	"io"
	"math"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	requestSize = 40
	replySize   = 24
	kindBatch   = 2
)

// The slices of work that the batch has finished.
var batchSlices atomic.Uint64

type request struct{ id, kind, steps, sleep, children int }

func readRequest(word func(index int) int) request {
	return request{word(0), word(1), word(2), word(3), word(4)}
}

func (r request) work() int {
	if r.sleep > 0 {
		block(time.Duration(r.sleep) * time.Microsecond)
	}
	return int(spin(r.steps) & math.MaxUint32)
}

// perform does what the request says, and appends the reply.
func (r request) perform(reply []byte) []byte {
	var answer int
	switch {
	case r.kind == kindBatch:
		slice := work{r.steps, spin(r.steps)}
		occupy(r.children, func() {
			slice.perform()
			batchSlices.Add(1)
		})
		answer = r.children
	case r.children > 0:
		answer = sumOf(r.children, func(int) int { return r.work() })
	default:
		answer = r.work()
	}
	for _, word := range [...]uint64{uint64(r.id), uint64(answer), batchSlices.Load()} {
		reply = binary.LittleEndian.AppendUint64(reply, word)
	}
	return reply
}

func answerRequests(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 2*requestSize)
	word := func(index int) int { return int(binary.LittleEndian.Uint64(buffer[8*index:])) }
	for {
		length, err := io.ReadAtLeast(conn, buffer, requestSize)
		if err == io.EOF {
			return
		}
		check(must(length, err) == requestSize, "one request at a time")
		must(conn.Write(readRequest(word).perform(buffer[:0])))
	}
}

func service(job) float64 {
	return serve(func(listener net.Listener) { acceptAll(listener, answerRequests) })
}

func httpService(job) float64 {
	length := []string{strconv.Itoa(replySize)}
	return serve(func(listener net.Listener) {
		panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			parts := strings.Split(r.URL.Path, "/")[1:]
			asked := readRequest(func(index int) int { return must(strconv.Atoi(parts[index])) })
			w.Header()["Content-Length"] = length
			w.Header()["Content-Type"] = nil
			w.Write(asked.perform(make([]byte, 0, replySize)))
		})))
	})
}
