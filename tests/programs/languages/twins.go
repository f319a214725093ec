// Two like functions, of which only `leaky` keeps its block. The compiler inlines it.
package main

// #include <stdlib.h>
// void callBack(void);
// static inline void viaC(void) { callBack(); void *volatile block = malloc(3003); free(block); }
import "C"

func leaky() {
	C.malloc(2001)
}

func healthy() {
	C.free(C.malloc(2001))
}

//export callBack
func callBack() {
	C.free(C.malloc(4004))
}

func serve() {
	for i := 0; i < 2000; i++ {
		leaky()
		healthy()
	}
}

func main() {
	serve()
	C.viaC()
}
