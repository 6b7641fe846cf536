"""What a person at a terminal sees."""

import os
import select
import signal

from harness import ATREST, Case, Terminal, read, write


class TerminalTest(Case):
    def test_prompts_do_not_echo(self):
        terminal = Terminal(ATREST, "encrypt", "-p", "-o", "sealed", write("plain", "hello"))
        self.assertEqual(terminal.answer("New passphrase", "sésame\n").answer("again", "sésame\n").finish(), 0)
        reading = Terminal("sh", "-c", '"$0" decrypt -o back < sealed', ATREST)
        self.assertEqual(reading.answer("Passphrase", "sésame\n").finish(), 0)
        self.assertEqual(read("back"), b"hello")
        self.assertNotIn(b"same\r", terminal.screen + reading.screen)

    def test_a_slip_or_an_empty_passphrase_is_refused(self):
        command = (ATREST, "encrypt", "-p", "-o", "sealed", "key.txt")
        self.assertEqual(Terminal(*command).answer("New", "one\n").answer("again", "two\n").finish(), 2)
        self.assertEqual(Terminal(*command).answer("New", "\n").finish(), 2)
        self.assertFalse(os.path.exists("sealed"))

    def test_ctrl_c_at_a_prompt_turns_echo_back_on(self):
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        terminal = Terminal("sh", "-c", 'trap : INT; "$0" encrypt -p -o x key.txt; echo status $?; stty -a', ATREST)
        terminal.answer("New", "\x03").finish()
        self.assertRegex(terminal.screen, rb"(?s)status 130.* echo ")

    def test_a_forgotten_input_is_pointed_out(self):
        self.ok("vault", "init", "v", "-i", "key.txt")
        terminal = Terminal(ATREST, "vault", "put", "v", "a", "-i", "key.txt")
        self.assertEqual(terminal.answer("no input was named", "typed\n\x04").finish(), 0)
        self.assertEqual(self.ok("vault", "get", "v", "a", "-i", "key.txt"), b"typed\n")

    def test_only_text_reaches_the_terminal(self):
        for output in ((), ("-o", "/dev/tty")):
            self.assertEqual(Terminal(ATREST, "encrypt", "-i", "key.txt", *output, "key.txt").finish(), 2)
        self.assertEqual(Terminal(ATREST, "encrypt", "-i", "key.txt", "-a", "key.txt").finish(), 0)
        for plain, status in ((b"\x1b[2J", 2), (b"\xff", 2), (b"a\rb", 2), (b"cut \xe3", 2), ("語\r\n" * 99_999, 0)):
            self.ok("encrypt", "-i", "key.txt", "-o", "sealed", write("plain", plain))
            terminal = Terminal(ATREST, "decrypt", "-i", "key.txt", "sealed")
            self.assertEqual(terminal.finish(), status)
            self.assertNotIn("\x1b", terminal.screen.decode())
        self.assertEqual(terminal.screen.decode().count("語"), 99_999)

    def test_only_long_work_shows_progress(self):
        quick = Terminal(ATREST, "encrypt", "-i", "key.txt", "-o", "out", "key.txt")
        self.assertEqual((quick.finish(), quick.screen), (0, b""))
        os.mkfifo("fifo")
        slow = Terminal(ATREST, "encrypt", "-i", "key.txt", "-o", "out", "fifo")
        with open("fifo", "wb", buffering=0) as fifo:
            for _ in range(600):
                fifo.write(bytes(300_000))
                if select.select([slow.descriptor], [], [], 0.1)[0]:
                    break
        self.assertEqual(slow.finish(), 0)
        self.assertRegex(slow.screen, rb"\r\d+ MiB.*\r\x1b\[K\Z")
