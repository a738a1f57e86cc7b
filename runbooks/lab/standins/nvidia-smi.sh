#!/bin/sh
# A simulated nvidia-smi: there is no GPU. GPU N is at PCI address 0000:(N+1)3:00.0.
# fault: thermal-throttle  simulated GPU 3 of these hosts runs hot and slows down
# fault: ecc-error  simulated GPU 5 of these hosts has uncorrected ECC errors
# fault: nvlink-down  link 4 of simulated GPU 2 of these hosts is inactive
# fault: numa-misaligned  all simulated adapters of these hosts are on the first NUMA node
# shellcheck source=gpu_host.sh
. "$LAB/lab/standins/gpu_host.sh"
# shellcheck source=load.sh
. "$LAB/lab/standins/load.sh"

if [ -z "$gpus" ]; then
  echo 'No devices were found'
  exit 6
fi
hot='' worn=''
if has_fault thermal-throttle; then hot=3; fi
if has_fault ecc-error; then worn=5; fi

inlet=0 warm='' slow=''
count_samples
if [ -f "$samples" ]; then
  if has_fault hot-inlet; then inlet=12; fi
  if has_fault hot-gpu; then warm=6; fi
  if has_fault straggler; then slow=2; fi
  if has_fault late-throttle && [ "$sampled" -ge 5 ]; then hot=3; fi
fi

# It warms up over four samples. The GPUs at the back of the chassis stay warmer.
load_gpu() {
  temperature=$((50 + (sampled < 4 ? sampled : 4) * 2 + $1 % 2 * 9 + inlet)) power=698.20
  if [ "$1" = "$warm" ]; then temperature=$((temperature + 12)); fi
  if [ "$1" = "$slow" ]; then clock=1680 power=560.40; fi
}

look_at() {
  temperature=$((40 + $1)) thermal='Not Active' reasons=0x0000000000000000 busy=97 clock=1980 uncorrected=0 power=70.50
  if [ -f "$samples" ]; then load_gpu "$1"; fi
  if [ "$1" = "$hot" ]; then temperature=91 thermal=Active reasons=0x0000000000000020 busy=61 clock=1110; fi
  if [ "$1" = "$worn" ]; then uncorrected=2; fi
  bus=00000000:$(($1 + 1))3:00.0
}

gpu_element() {
  look_at "$1"
  echo "<gpu id=\"$bus\">
  <product_name>$model</product_name>
  <mig_mode><current_mig>Disabled</current_mig></mig_mode>
  <serial>SIM-$LAB_NODE-$1</serial>
  <uuid>GPU-simulated-$LAB_NODE-$1</uuid>
  <board_part_number>692-2G520-0200-000</board_part_number>
  <platformInfo><slot_number>N/A</slot_number><module_id>$((($1 + 4) % 8 + 1))</module_id></platformInfo>
  <vbios_version>96.00.99.00.01</vbios_version>
  <gpu_recovery_action>None</gpu_recovery_action>
  <pci><pci_gpu_link_info>
    <pcie_gen><max_link_gen>5</max_link_gen><current_link_gen>5</current_link_gen></pcie_gen>
    <link_widths><max_link_width>16x</max_link_width><current_link_width>16x</current_link_width></link_widths>
  </pci_gpu_link_info></pci>
  <clocks_event_reasons>
    <clocks_event_reason_hw_slowdown>Not Active</clocks_event_reason_hw_slowdown>
    <clocks_event_reason_sw_thermal_slowdown>$thermal</clocks_event_reason_sw_thermal_slowdown>
  </clocks_event_reasons>
  <fb_memory_usage><total>81559 MiB</total></fb_memory_usage>
  <ecc_mode><current_ecc>Enabled</current_ecc><pending_ecc>Enabled</pending_ecc></ecc_mode>
  <ecc_errors><volatile>
    <dram_correctable>0</dram_correctable><dram_uncorrectable>$uncorrected</dram_uncorrectable>
  </volatile></ecc_errors>
  <remapped_rows>
    <remapped_row_unc>0</remapped_row_unc>
    <remapped_row_pending>No</remapped_row_pending><remapped_row_failure>No</remapped_row_failure>
  </remapped_rows>
  <temperature>
    <gpu_temp>$temperature C</gpu_temp><gpu_temp_tlimit>$((87 - temperature)) C</gpu_temp_tlimit>
    <memory_temp>48 C</memory_temp>
  </temperature>
  <gpu_power_readings>
    <instant_power_draw>70.50 W</instant_power_draw>
    <current_power_limit>700.00 W</current_power_limit><default_power_limit>700.00 W</default_power_limit>
  </gpu_power_readings>
  <fabric><state>$fabric_state</state><status>$fabric_status</status></fabric>
</gpu>"
}

details() {
  fabric_state=Completed fabric_status=Success
  if has_fault fabric-manager-down; then fabric_state='In Progress' fabric_status=N/A; fi
  echo "<?xml version=\"1.0\" ?>
<nvidia_smi_log>
<driver_version>$driver</driver_version>
<cuda_version>13.0</cuda_version>
<attached_gpus>$((${gpus##* } + 1))</attached_gpus>"
  for gpu in $gpus; do gpu_element "$gpu"; done
  echo '</nvidia_smi_log>'
}

heading() { echo "GPU $1: $model (UUID: GPU-simulated-$LAB_NODE-$1)"; }

links() {
  down=
  if has_fault nvlink-down; then down=2/4; fi
  for gpu in $gpus; do
    heading "$gpu"
    for link in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17; do
      if [ "$gpu/$link" = "$down" ]; then speed='<inactive>'; else speed='26.562 GB/s'; fi
      printf '\t Link %s: %s\n' "$link" "$speed"
    done
  done
}

# The count is kept beside the load's samples, so that it outlasts them.
link_errors() {
  faulty=0
  if [ -f "$samples.errors" ]; then faulty=$(wc -l <"$samples.errors"); fi
  for gpu in $gpus; do
    heading "$gpu"
    for link in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17; do
      if [ "$gpu/$link" = 2/4 ]; then errors=$faulty; else errors=0; fi
      printf '\t Link %s: %s Errors: %s\n' "$link" Replay 0 "$link" Recovery 0 "$link" CRC "$errors"
      echo
    done
  done
}

# The adapters are shared out evenly among the GPUs.
distance() {
  case $1/$2 in
    "$1/$1") cell=' X ' ;;
    GPU*/GPU*) cell=NV18 ;;
    NIC*/NIC*) cell=SYS ;;
    NIC*) distance "$2" "$1" ;;
    *)
      cell=SYS
      if [ $((${1#GPU} * LAB_RAILS / 8)) = "${2#NIC}" ] && [ "${1#GPU}" -lt "$served" ]; then cell=PXB; fi
      ;;
  esac
}

topology() {
  devices='' served=8
  if has_fault numa-misaligned; then served=4; fi
  rails=$(seq 0 $((LAB_RAILS - 1)))
  for gpu in $gpus; do devices="$devices GPU$gpu"; done
  for rail in $rails; do devices="$devices NIC$rail"; done
  for column in $devices; do printf '\t%s' "$column"; done
  printf '\tCPU Affinity\tNUMA Affinity\n'
  for row in $devices; do
    printf %s "$row"
    for column in $devices; do
      distance "$row" "$column"
      printf '\t%s' "$cell"
    done
    case $row in GPU*) printf '\t0-63\t%s' $((${row#GPU} / 4)) ;; esac
    echo
  done
  printf '\nLegend:\n\n  This topology is simulated.\n\nNIC Legend:\n\n'
  prefix=$(adapter_prefix)
  for rail in $rails; do echo "  NIC$rail: $prefix$rail"; done
}

# query FIELDS ALL-ARGUMENTS
query() {
  case $2 in *noheader*) ;; *) echo "$1" | sed 's/,/, /g' ;; esac
  for gpu in $gpus; do
    look_at "$gpu"
    # The lab's training job uses no GPU, so utilisation asked for alone is always high. Beside power it tells the truth.
    case $1 in *power.draw*) [ -f "$samples" ] || busy=0 ;; esac
    row='' rest=$1,
    while [ -n "$rest" ]; do
      unit=
      case ${rest%%,*} in
        index) value=$gpu ;;
        name | gpu_name) value=$model ;;
        pci.bus_id) value=$bus ;;
        driver_version) value=$driver ;;
        temperature.gpu) value=$temperature ;;
        utilization.gpu) value=$busy unit=' %' ;;
        power.draw) value=$power unit=' W' ;;
        memory.total) value=81559 unit=' MiB' ;;
        clocks.sm | clocks.current.sm) value=$clock unit=' MHz' ;;
        clocks_event_reasons.active | clocks_throttle_reasons.active) value=$reasons ;;
        ecc.errors.uncorrected.volatile.total) value=$uncorrected ;;
        ecc.errors.corrected.volatile.total) value=0 ;;
        *) value='[N/A]' ;;
      esac
      case $2 in *nounits*) unit= ;; esac
      row="$row, $value$unit" rest=${rest#*,}
    done
    echo "${row#, }"
  done
  [ -f "$samples" ] || return 0
  # Without creating the file anew, should the load have ended meanwhile.
  echo | dd of="$samples" conv=nocreat,notrunc oflag=append status=none 2>/dev/null
  if has_fault nvlink-errors; then echo >>"$samples.errors"; fi
}

case $* in
  '-q -x') details ;;
  'nvlink -s') links ;;
  'nvlink -e') link_errors ;;
  --query-compute-apps=*) if [ -f "$samples" ]; then echo '4242, simulated load'; fi ;;
  'topo -m') topology ;;
  '' | -L | --list-gpus) for gpu in $gpus; do heading "$gpu"; done ;;
  --query-gpu=*) query "${1#*=}" "$*" ;;
  *)
    echo "the simulated nvidia-smi does not know: $*" >&2
    exit 2
    ;;
esac
