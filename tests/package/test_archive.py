"""The archive on this machine's glibc, what it holds, and what keeps it from being made."""

import re
import shutil
import sysconfig
import tempfile
import unittest
from pathlib import Path

from support import binary, head_node
from support.sshd import enter_namespace, sh


class NewerGlibc(head_node.HeadNode, unittest.TestCase):
    glibc = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"))

    def test_glibc_is_preferred_to_the_fallbacks(self):
        for symbol in ("_dl_find_object", "arc4random"):
            self.assertEqual(self.provider_of(symbol), "libc.so.6")

    def test_it_holds_the_manual(self):
        names = [sorted(path.name for path in (top / "docs").rglob("*"))
                 for top in (head_node.ROOT, self.unpacked / "share/doc/migrate")]
        self.assertEqual(*names)
        self.assertTrue((self.unpacked / "share/man/man1/migrate.1.gz").exists())

    def test_each_library_has_its_licence_and_its_source_named(self):
        folder = self.unpacked / "share/doc/migrate/third-party"
        rows = re.findall(r"^  (\S+|\(compiled in\)) +(\S+\.txt) +\S+=\S+$", (folder / "NOTICE").read_text(), re.M)
        carried = {path.name for path in (self.unpacked / "lib/migrate").iterdir()} - {"libmigrate_glibc_fallbacks.so"}
        self.assertEqual({name for name, _ in rows}, carried | {"(compiled in)"})
        for _, licence in rows:
            self.assertIn("copyright", (folder / licence).read_text().lower())
        self.assertIn(("(compiled in)", "libcli11-dev.txt"), rows)
        self.assertIn("LESSER GENERAL PUBLIC LICENSE", (folder / "common-licenses/LGPL-2.1").read_text())

    def test_the_lgpl_libraries_are_debians_own_files(self):
        for name in ("libssh.so.4", "libkeyutils.so.1"):
            self.assertEqual((self.unpacked / "lib/migrate" / name).read_bytes(), (self.glibc / name).read_bytes())


class Refusals(unittest.TestCase):
    """Each test packs a small program that stands in for the binary, and may have a library of its own."""

    def setUp(self):
        self.build = Path(self.enterContext(tempfile.TemporaryDirectory()))
        shutil.copy(binary.path().with_name("libmigrate_glibc_fallbacks.so"), self.build)
        (self.build / "cmake_install.cmake").write_text(
            'file(COPY "${CMAKE_CURRENT_LIST_DIR}/migrate" DESTINATION "${CMAKE_INSTALL_PREFIX}/bin")')

    def compile(self, output, code, options=""):
        sh(f"cc -w -x c - -x none -o {output} -Wl,--no-as-needed {options}", input=code, cwd=self.build)

    def program(self, code="", options=""):
        self.compile("migrate", code + '\nint main() { puts("migrate 9.9"); }', f"{options} -Wl,-rpath,{self.build}")

    def refusal(self):
        made = head_node.make_archive(self.build, self.build)
        self.assertEqual((made.returncode, list(self.build.glob("*.tar.gz"))), (1, []), made.stderr)
        return made.stderr

    def test_a_new_function_in_the_program_also_removes_the_last_archive(self):
        self.program()
        self.assertEqual(head_node.make_archive(self.build, self.build).returncode, 0)
        self.program("void wait_for_events() { epoll_pwait2(); }")
        self.assertIn("migrate needs GLIBC_2.35 for epoll_pwait2", self.refusal())

    def test_a_library_with_a_new_function_beside_one_that_has_a_fallback(self):
        self.compile("libdice.so", "void roll() { arc4random(); arc4random_uniform(6); }", "-shared")
        self.program(options="-L. -ldice")
        self.assertIn("libdice.so needs GLIBC_2.36 for arc4random, arc4random_uniform", self.refusal())

    def test_a_library_that_needs_a_version_without_a_number(self):
        self.compile("libpacked.so", "static int one; int* at = &one; void say() { puts(0); }",
                     "-shared -fPIC -Wl,-z,pack-relative-relocs")
        self.program(options="-L. -lpacked")
        self.assertIn("libpacked.so needs GLIBC_ABI_DT_RELR", self.refusal())

    def test_a_library_that_would_take_another_from_the_system(self):
        self.compile("libstray.so", "", "-shared -lz -Wl,--enable-new-dtags,-rpath,/nowhere")
        self.program(options="-L. -lstray")
        self.assertRegex(self.refusal(), "libz.so.1 is loaded from /.*, not from the archive")

    def test_a_library_whose_licence_is_unknown(self):
        self.compile("libhomemade.so", "", "-shared")
        self.program(options="-L. -lhomemade")
        self.assertIn("libhomemade.so", self.refusal())


if __name__ == "__main__":
    enter_namespace()
    unittest.main()
