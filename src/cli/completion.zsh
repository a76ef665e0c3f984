#compdef testbay
# Completes testbay's command line in zsh. `testbay completion zsh` prints this.
_testbay() {
  local verb=
  local -a verbs specs
  if ((CURRENT > 2)); then
    verb=$words[2]
    shift words
    ((CURRENT--))
  fi
  case $verb in
# TABLE
  esac

  if ((${words[(i)--]} < CURRENT)); then # the rest is the framework's
    _files
  elif (($#verbs)) && [[ $PREFIX != -* ]]; then
    _describe verb verbs
  elif (($#specs)); then
    _arguments : $specs
  fi
}

# As a file in $fpath, all of this is the body of _testbay's first call.
if [[ $funcstack[1] == _testbay ]]; then
  _testbay "$@"
else
  compdef _testbay testbay
fi
