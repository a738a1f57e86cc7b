# Writes INPUT as the string_view SYMBOL in the header OUTPUT. Bytes are escaped, so no content can end the literal.
file(READ ${INPUT} hex HEX)
string(LENGTH "${hex}" digits)
math(EXPR size "${digits} / 2")
string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
file(WRITE ${OUTPUT} "#pragma once
#include <string_view>
namespace migrate::embedded {
inline constexpr std::string_view ${SYMBOL}{\"${escaped}\", ${size}};
}
")
