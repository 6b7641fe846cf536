"""What is on disk after each way of succeeding and failing."""

import os
import resource
import signal
import stat
import subprocess
import tempfile
from pathlib import Path
from unittest import skipIf

from harness import APP, PRODUCTS, SEGMENT, Case, noise, peer, read, snapshot, wait_until, write


class OutputTest(Case):
    def test_empty_plaintext_and_empty_ciphertext(self):
        for key in self.KEYS:
            self.ok("decrypt", *key, "-o", write("out", "old"), stdin=self.ok("encrypt", *key))
            self.assertEqual(read("out"), b"")
            self.fails(4, "empty", "decrypt", *key, "-o", "new")

    def test_a_cut_file_leaves_the_old_output(self):
        write("out", "old")
        for key, first_end, inside_first in zip(self.KEYS, (184 + SEGMENT + 16, SEGMENT), (4, 3), strict=True):
            sealed = self.ok("encrypt", *key, stdin=noise(200_000))
            for length, status in ((20, 4), (1000, inside_first), (first_end, 4), (first_end + 5, 4), (199_999, 4)):
                self.fails(status, "", "decrypt", *key, "-o", "out", write("cut", sealed[:length]))
                self.fails(status, "", "decrypt", *key, "-o", "out", stdin=sealed[:length])
                self.fails(status, "", "decrypt", *key, "--length", "1", "-o", "out", "cut")

    @skipIf(PRODUCTS, "the limit would stop the coverage profile too")
    def test_a_full_disk(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

        command = ("encrypt", "-i", "key.txt", write("in", noise(3_000_000)), "-o")
        self.fails(5, "file too large", *command, write("out", "old"), preexec_fn=limit)
        self.fails(5, "no space left", *command, "/dev/full")

    def test_signals_leave_nothing(self):
        write("out", "old")
        before = snapshot()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL):
            process = self.start("encrypt", "-i", "key.txt", "-o", "out", preexec_fn=default_signals)
            process.stdin.write(bytes(5_000_000))
            process.send_signal(number)
            self.assertEqual(process.wait(), -number)
            self.assertEqual(snapshot(), before)

    def test_the_output_is_the_input(self):
        plain = noise(3_000_000)
        os.mkdir("folder")
        os.symlink("../file", "folder/link")
        for name in ("file", "./folder/../file", os.path.abspath("file"), "folder/link"):
            self.ok("encrypt", "-i", "key.txt", "-o", name, write("file", plain))
            self.assertTrue(read("file").startswith(b"age-encryption"))
            self.ok("decrypt", "-i", "key.txt", "-o", "file", name)
            self.assertEqual(read("file"), plain)
        self.assertTrue(os.path.islink("folder/link"))

        os.link("file", "twin")
        self.ok("encrypt", "-i", "key.txt", "-o", "twin", "file")
        self.assertEqual((read("file"), self.ok("decrypt", "-i", "key.txt", "twin")), (plain, plain))
        with open("file", "ab") as output:
            self.fails(2, "is being read", "encrypt", "-i", "key.txt", "file", stdout=output)

    def test_mode_whatever_the_old_one(self):
        os.chmod(write("out", "old"), 0o666)
        self.ok("encrypt", "-i", "key.txt", "-o", "out", umask=0)
        self.assertEqual({stat.S_IMODE(os.stat(name).st_mode) for name in ("out", "key.txt", "keyset.json")}, {0o600})

    def test_pipes_devices_and_descriptors_are_written_directly(self):
        command = ("decrypt", "-i", "key.txt", write("sealed", self.ok("encrypt", "-i", "key.txt", stdin=b"hello")))
        os.mkfifo("fifo")
        process = self.start(*command, "-o", "fifo")
        self.assertEqual((read("fifo"), process.wait()), (b"hello", 0))
        self.ok(*command, "-o", "/dev/null")
        self.assertTrue(Path("/dev/null").is_char_device())
        with open(write("log", "kept "), "ab") as log:
            self.ok(*command, "-o", "/dev/stdout", stdout=log)
        with open("log", "r+b", buffering=0) as log:
            log.seek(0, os.SEEK_END)
            self.ok(*command, "-o", "/dev/stdout", stdout=log)
            log.write(b"!")
        self.assertEqual(read("log"), b"kept hellohello!")

    def test_a_key_file_is_never_overwritten(self):
        self.ok("keygen", "--type", "raw", "-o", "raw.key")
        self.assertRegex(read("raw.key"), rb"\A[0-9a-f]{64}\n\Z")
        self.fails(2, "already exists", "keygen", "-o", write("anything", ""))
        write("noted", b"my backup key\n" + read("key.txt").replace(b"KEY-1", b"KEY-PQ-1"))
        for name in ("key.txt", "keyset.json", "raw.key", "noted", write("pass", "words")):
            self.fails(2, "never overwritten", "encrypt", "--passphrase-file", "pass", "-o", name)
        with open("pass") as given:
            self.fails(2, "never overwritten", "encrypt", "--passphrase-file", "-", "-o", "pass", "noted", stdin=given)

    def test_a_key_cannot_use_up_the_input(self):
        for name in ("-", "/dev/stdin", "/dev/fd/0"):
            self.fails(2, "only once", "encrypt", "-i", name, "-o", write("out", "old"), stdin=read("key.txt"))

    def test_a_reader_that_leaves_early_ends_it_quietly(self):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start("encrypt", "-i", "key.txt", write("in", noise(5_000_000)), **options)
        process.stdout.close()
        self.assertEqual((process.wait(), process.stderr.read()), (-signal.SIGPIPE, b""))

    def test_paths_that_the_system_refuses(self):
        os.symlink("loop", "loop")
        for path, cause in (("no/such", "no such file"), (".", "is a directory"), ("loop", "symbolic links")):
            self.fails(5, cause, "encrypt", "-i", "key.txt", "-o", path)
            self.fails(5, cause, "encrypt", "-i", "key.txt", "-o", "out", path)
            self.fails(5, cause, "encrypt", "-i", path)


class StreamingTest(Case):
    def test_input_in_small_pieces(self):
        for key in (*self.KEYS, ("-i", "key.txt", "-a")):
            data = plain = noise(300_000)
            for verb, options in (("encrypt", key), ("decrypt", key[:2])):
                process = self.start(verb, *options, "-o", "out")
                for start, end in zip(
                    cuts := [*range(400), *range(400, len(data), 61)], [*cuts[1:], None], strict=True
                ):
                    process.stdin.write(data[start:end])
                process.stdin.close()
                self.assertEqual(process.wait(), 0)
                data = read("out")
            self.assertEqual(data, plain)

    def test_a_range_of_a_pipe_or_armor(self):
        for armor in ((), ("-a",)):
            sealed = self.ok("encrypt", "-i", "key.txt", *armor, stdin=noise(200_000))
            got = self.ok("decrypt", "-i", "key.txt", "--offset", "65000", "--length", "70000", stdin=sealed)
            self.assertEqual(got, noise(200_000)[65_000:135_000])

    def test_damage_is_reported_while_the_pipe_is_still_open(self):
        sealed = bytearray(self.ok("encrypt", "-i", "key.txt", stdin=noise(5_000_000)))
        sealed[4_000_000] ^= 1
        process = self.start("decrypt", "-i", "key.txt", "-o", "out", stderr=subprocess.DEVNULL)
        process.stdin.write(sealed[:4_300_000])
        self.assertEqual(process.wait(60), 4)

    def test_only_large_inputs_start_threads(self):
        for size, is_threaded in ((1_000_000, False), (5_000_000, len(os.sched_getaffinity(0)) > 1)):
            process = self.start("encrypt", "-i", "key.txt", stdout=subprocess.PIPE)
            drain = subprocess.Popen(
                ["head", "-c", str(size - 300_000)], stdin=process.stdout, stdout=subprocess.DEVNULL
            )
            process.stdin.write(bytes(size))
            wait_until(lambda drain=drain: drain.poll() is not None)
            self.assertEqual(len(os.listdir(f"/proc/{process.pid}/task")) > 1, is_threaded)

    def test_20000_files_leave_memory_and_descriptors_level(self):
        with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
            # Left alone, glibc keeps freed buffers for each thread, and a busy machine starts more threads.
            pinned = ["env", "MALLOC_ARENA_MAX=1", "MALLOC_MMAP_THRESHOLD_=65536"]
            rows = [list(map(int, line.split())) for line in peer(*pinned, APP, "many-files", folder).splitlines()]
            self.assertEqual(sorted(os.listdir(folder)), ["plain", "sealed"])
        pages, descriptors = zip(*rows, strict=True)
        self.assertEqual(len(rows), 10)
        # A worker thread can still hold its last result, and with it a file, so compare the lowest readings.
        self.assertEqual(min(descriptors[-3:]), min(descriptors[:3]), descriptors)
        self.assertLess((min(pages[-3:]) - min(pages[1:4])) * resource.getpagesize(), 2 << 20, pages)


def default_signals():
    """A test run in the background starts out with these ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
