/// `Cookies.binarycookies`: big-endian page sizes, and then pages of records with little-endian offsets.
enum Cookies {
    /// A record of sites, each a record of its cookies.
    static func read(_ file: ByteBuffer) throws -> Value {
        func number(_ bytes: ByteBuffer, _ offset: Int) throws -> UInt32 {
            guard offset + 4 <= bytes.count else { throw malformed }
            return bytes.littleEndian(UInt32.self, at: offset)
        }
        func part(_ bytes: ByteBuffer, from start: Int, size: UInt32) throws -> ByteBuffer {
            guard start + Int(size) <= bytes.count else { throw malformed }
            return bytes[start..<start + Int(size)]
        }
        func text(_ cookie: ByteBuffer, offsetAt field: Int) throws -> ByteBuffer {
            let rest = cookie.dropFirst(Int(try number(cookie, field)))
            guard let end = rest.firstIndex(of: 0) else { throw malformed }
            return rest.prefix(end)
        }
        let pageCount = Int(try number(file, 4).byteSwapped)
        var start = 8 + 4 * pageCount
        var sites = [Value.Member]()
        var total = 0
        for pageNumber in 0..<pageCount {
            let page = try part(file, from: start, size: number(file, 8 + 4 * pageNumber).byteSwapped)
            start += page.count
            for index in 0..<Int(try number(page, 4)) {
                let offset = Int(try number(page, 8 + 4 * index))
                let cookie = try part(page, from: offset, size: number(page, offset))
                total += cookie.count
                guard total <= file.count else { throw malformed }
                let site = try text(cookie, offsetAt: 16)
                let name = try text(cookie, offsetAt: 20)
                let value = try text(cookie, offsetAt: 28)
                let member = Value.Member(name: String(decoding: name), value: .text(value))
                sites.append(Value.Member(name: String(decoding: site), value: .record([member])))
            }
        }
        return .record(sites)
    }

    private static let malformed = AtRestError(.damaged, "it is not a valid file of binary cookies")
}
