// Arguments in Go's registers, stacks that move, and goroutines that change threads.
package main

import (
	"os"
	"runtime"
	"sync"
)

type Request struct {
	ID   int32
	Path string
}

type Server struct{ served int }

//go:noinline
func greet(name string, times int, loud bool) string {
	if loud {
		return name + "!"
	}
	return name[:times]
}

//go:noinline
func (s *Server) Handle(r *Request, body []byte, weight float64, code int16) int {
	s.served++
	return len(r.Path) + len(body) + int(weight) + int(code)
}

//go:noinline
func spill(a, b, c, d, e, f, g, h string, small int8, last int) int {
	return len(a+b+c+d+e+f+g+h) + int(small) + last
}

// Each frame is large, so the stack is moved several times on the way down.
//
//go:noinline
func deep(worker, depth int) int {
	var room [512]int
	room[depth] = worker
	runtime.Gosched()
	if depth == 0 {
		return room[0]
	}
	return deep(worker, depth-1) + 1 + room[depth+1]
}

//go:noinline
func fail(n int) int {
	if n > 0 {
		panic("no")
	}
	return n
}

//go:noinline
func survive(n int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return fail(n)
}

func main() {
	greet("gopher", 2, false)
	greet("", 0, true)
	new(Server).Handle(&Request{-7, "/index"}, []byte("body"), 1.5, -20)
	spill("a", "b", "c", "d", "e", "f", "g", "h", -3, 1<<40)
	var group sync.WaitGroup
	for worker := 1; worker <= 4; worker++ {
		group.Add(1)
		go func(worker int) {
			defer group.Done()
			if deep(worker*1000, 50) != worker*1000+50 {
				os.Exit(1)
			}
		}(worker)
	}
	group.Wait()
	if survive(1) != -1 || survive(0) != 0 {
		os.Exit(1)
	}
}
