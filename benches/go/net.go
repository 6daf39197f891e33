package main

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"time"
)

const messageSize = 64

func listen() net.Listener { return must(net.Listen("tcp4", "127.0.0.1:0")) }

func acceptAll(listener net.Listener, handler func(net.Conn)) {
	for {
		go handler(must(listener.Accept()))
	}
}

// serve prints the port, and ends the process when standard input closes.
func serve(server func(net.Listener)) float64 {
	listener := listen()
	go server(listener)
	fmt.Printf("port=%d\n", listener.Addr().(*net.TCPAddr).Port)
	must(io.Copy(io.Discard, os.Stdin))
	os.Exit(0)
	panic("unreachable")
}

func answer(conn net.Conn) {
	defer conn.Close()
	buffer := make([]byte, 1024)
	for {
		length, err := conn.Read(buffer)
		if err == io.EOF {
			return
		}
		must(conn.Write(buffer[:must(length, err)]))
	}
}

func ask(conn net.Conn, trips int) int {
	defer conn.Close()
	request, buffer := make([]byte, messageSize), make([]byte, 1024)
	for trip := range trips {
		for i := range request {
			request[i] = byte(trip)
		}
		must(conn.Write(request))
		length := must(io.ReadAtLeast(conn, buffer, messageSize))
		check(bytes.Equal(buffer[:length], request), "wrong echo")
	}
	return trips
}

func echo(j job) float64 {
	connections, each := j.split("connections")
	listener := listen()
	go acceptAll(listener, answer)
	conns := make([]net.Conn, connections)
	for i := range conns {
		conns[i] = must(net.Dial("tcp4", listener.Addr().String()))
	}
	start := time.Now()
	trips := sumOf(connections, func(id int) int { return ask(conns[id], each) })
	return nanosEach(start, trips) / 1e3
}

func echoServer(j job) float64 {
	hogs, work := j.get("hogs"), newWork(j)
	return serve(func(listener net.Listener) {
		acceptAll(listener, func(conn net.Conn) {
			occupy(hogs, work.perform)
			answer(conn)
		})
	})
}

func httpServer(j job) float64 {
	body := bytes.Repeat([]byte{'x'}, j.get("body"))
	length := []string{strconv.Itoa(len(body))}
	return serve(func(listener net.Listener) {
		panic(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			// The headers that hyper sends: no chunks, and no sniffing for a type.
			w.Header()["Content-Length"] = length
			w.Header()["Content-Type"] = nil
			w.Write(body)
		})))
	})
}
