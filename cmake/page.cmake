# Puts the HTML report's styles and scripts into its page, with the hashes by which its content security
# policy allows those two elements and nothing else.
# cmake -DPAGE=page.html -DFILES="a.css;b.js" -DOUTPUT=report.html -P page.cmake
cmake_minimum_required(VERSION 3.22)

# The policy wants base64, and CMake gives hexadecimal.
function(hash_in_base64 text result)
  set(alphabet "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(encoded "")
  foreach(bit RANGE 0 252 6)
    math(EXPR start "${bit} / 4")
    string(SUBSTRING "${hex}0" ${start} 2 byte)
    math(EXPR value "(0x${byte} >> (2 - ${bit} % 4)) & 63")
    string(SUBSTRING "${alphabet}" ${value} 1 digit)
    string(APPEND encoded "${digit}")
  endforeach()
  set(${result} "sha256-${encoded}=" PARENT_SCOPE)
endfunction()

set(css "")
set(js "\"use strict\";\n")
foreach(file IN LISTS FILES)
  file(READ "${file}" content)
  string(REGEX MATCH "[a-z]+$" language "${file}")
  string(APPEND ${language} "${content}")
endforeach()
hash_in_base64("${css}" css_hash)
hash_in_base64("${js}" js_hash)

file(READ "${PAGE}" page)
string(CONFIGURE "${page}" page @ONLY)
file(WRITE "${OUTPUT}" "${page}")
