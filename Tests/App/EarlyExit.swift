import AtRest
import Foundation

/// Ends the program while other threads are inside the system's cryptography.
func exitWhileWorking() throws {
    // Registered first, so that it would run after libcrypto's own handler, and give the threads time to trip.
    atexit { usleep(5000) }
    let encryptor = try Encryptor(recipients: [AgeIdentity.generate().recipient])
    for _ in 0..<2 {
        Thread.detachNewThread {
            while (try? encryptor.encrypt(Data(count: 100))) != nil {}
            _exit(1)
        }
    }
    usleep(5000)
    exit(0)
}
