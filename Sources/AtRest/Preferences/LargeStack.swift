import Foundation

/// Runs `body` on a thread with room for the deepest value that Foundation parses, and waits for it.
func onLargeStack<Value>(_ body: () throws -> Value) throws -> Value {
    try withoutActuallyEscaping(body) { body in
        // The thread gives the closure up before it signals, so that it cannot outlive this call.
        let work = Locked([body])
        let outcome = Locked<Result<Value, any Error>?>(nil)
        let done = DispatchSemaphore(value: 0)
        let thread = Thread {
            let result = work.withValue { Result(catching: $0.removeLast()) }
            outcome.withValue { $0 = result }
            done.signal()
        }
        thread.stackSize = 16 << 20
        thread.start()
        while true {
            done.wait()
            if let result = outcome.withValue({ $0 }) { return try result.get() }
        }
    }
}
