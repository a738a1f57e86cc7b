# Writes the header OUTPUT, which defines MACRO as a hash of the files in INPUTS.
set(hashes "")
foreach(input IN LISTS INPUTS)
  file(SHA256 ${input} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 digest ${hashes})
file(WRITE ${OUTPUT} "#pragma once\n#define ${MACRO} \"${digest}\"\n")
