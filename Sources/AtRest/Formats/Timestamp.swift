import Foundation

extension Date {
    /// In ISO 8601, whose calendar is the Gregorian one for every year. Foundation's turns Julian before 1582.
    package func timestamp(withFraction: Bool = false) -> String {
        let style = ISO8601FormatStyle(includingFractionalSeconds: withFraction)
        // The calendar repeats every 400 years, so an early date is written as a later one with its year put back.
        let cycle: TimeInterval = 146_097 * 24 * 3600
        let year1600 = Date(timeIntervalSince1970: -11_676_096_000)
        guard self < year1600, let cycles = Int32(exactly: (year1600.timeIntervalSince(self) / cycle).rounded(.up))
        else {
            return ISO8601Format(style)
        }
        let later = (self + Double(cycles) * cycle).ISO8601Format(style)
        let year = (Int(later.prefix(4)) ?? 0) - 400 * Int(cycles)
        return (year < 0 ? "-" : "") + String(format: "%04ld", abs(year)) + later.dropFirst(4)
    }
}
