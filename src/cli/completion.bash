# Completes testbay's command line in bash. `testbay completion bash` prints this.
_testbay() {
  local word=$2 previous=$3 verb='' flags='' key=positional i
  # By flag, the words that its value may be; none means a file.
  local -A values=()
  ((COMP_CWORD == 1)) || verb=${COMP_WORDS[1]}
  case $verb in
# TABLE
  esac

  COMPREPLY=()
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ ${COMP_WORDS[i]} == -- ]]; then # the rest is the framework's
      compopt -o default
      return
    fi
  done
  # bash parts --flag=value into three words.
  [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
  if [[ $previous == -* && -n ${values[$previous]+set} ]]; then
    key=$previous
  elif [[ $word == -* ]]; then
    values[$key]=$flags
  fi
  if [[ -n ${values[$key]:-} ]]; then
    for i in ${values[$key]}; do
      [[ $i != "$word"* ]] || COMPREPLY+=("$i")
    done
  elif [[ -n ${values[$key]+set} ]]; then
    compopt -o default
  fi
}
complete -F _testbay testbay
