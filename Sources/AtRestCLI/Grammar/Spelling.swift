enum Spelling {
    /// The known word that a mistyped or shortened one most likely meant, if any is close.
    static func nearest(to typed: String, among known: [String]) -> String? {
        let word = Array(typed.lowercased().drop { $0 == "-" }.prefix(64))
        let scored = known.map { candidate -> (word: String, cost: Int) in
            let letters = Array(candidate.lowercased().drop { $0 == "-" })
            let edits = distance(word, letters)
            return (candidate, word.count > 2 && letters.starts(with: word) ? min(edits, 1) : edits)
        }
        guard let best = scored.min(by: { $0.cost < $1.cost }), best.cost <= word.count / 2 else { return nil }
        return best.word
    }

    /// Insertions, deletions, replacements and swaps of neighbours.
    private static func distance(_ left: [Character], _ right: [Character]) -> Int {
        var rows = [Array(0...right.count)]
        for (i, letter) in left.enumerated() {
            var row = [i + 1]
            for (j, other) in right.enumerated() {
                var cost = min(rows[i][j + 1] + 1, row[j] + 1, rows[i][j] + (letter == other ? 0 : 1))
                if i > 0, j > 0, letter == right[j - 1], left[i - 1] == other {
                    cost = min(cost, rows[i - 1][j - 1] + 1)
                }
                row.append(cost)
            }
            rows.append(row)
        }
        return rows[left.count][right.count]
    }
}
