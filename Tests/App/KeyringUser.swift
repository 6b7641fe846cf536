import AtRest
import Foundation

/// Stores each line of standard input, a name and a value in hex, or prints the value of each name there.
func useKeyring(storing: Bool) throws {
    while let words = readLine()?.components(separatedBy: " ") {
        let name = String(decoding: Data(hexDigits: words[0]) ?? Data(), as: UTF8.self)
        if storing {
            try Platform.store.setSecret(SecretBytes(Data(hexDigits: words[1]) ?? Data()), named: name)
        } else {
            print(try Platform.store.secret(named: name)?.insecureExport().hexDigits ?? "absent")
        }
    }
}
