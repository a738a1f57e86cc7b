# Turns a cable plan into ibsim's topology file. Adapters are the nodes whose names hold a blank.
BEGIN { FS = "," }

function connect(node, port, peer, peer_port, rate) {
  if (!(node in ports)) order[++nodes] = node
  ports[node] = ports[node] sprintf("[%d]\t\"%s\"[%d]\t# %s\"%s\" lid 0 %s\n", port, peer, peer_port,
                                    node ~ / / ? "lid 0 lmc 0 " : "", peer, rate)
}

NR > 1 {
  connect($1, $2, $3, $4, $5)
  connect($3, $4, $1, $2, $5)
}

END {
  for (i = 1; i <= nodes; i++) {
    node = order[i]
    guid = sprintf("0x2c90300%04x00", i)
    printf "vendid=0x2c9\nsysimgguid=%s\n", guid
    if (node ~ / /) {
      printf "devid=0x101b\ncaguid=%s\nCa\t1 \"%s\"\t# \"%s\"\n", guid, node, node
    } else {
      printf "devid=0xd2f0\nswitchguid=%s\nSwitch\t%d \"%s\"\t# \"%s\" enhanced port 0 lid 0 lmc 0\n", guid,
             switch_ports, node, node
    }
    print ports[node]
  }
}
