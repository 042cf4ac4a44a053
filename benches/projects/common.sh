# What the recipes share.

# Unpacks a Debian source package here. apt needs a deb-src entry for it.
debian_source() {
  (cd .. && apt-get source -qq --download-only "$1" && rm -rf source.new && dpkg-source -x "$1"_*.dsc source.new) >&2
  cp -a ../source.new/. .
  rm -r ../source.new
}

# Runs a command as the test with the given name.
verdict() {
  if "${@:2}" >&2; then echo "PASS $1"; else echo "FAIL $1"; fi
}
