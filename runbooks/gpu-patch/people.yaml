# Everyone who owns a layer, one a line. A person with a key decides only by signing with it.
#
# ana: {login: ana, key: ssh-ed25519 AAAA...}
# ben: {} # the login is the name
x-note: add people below
