<?xml version="1.0" encoding="UTF-8"?>
<!-- For a command that joins a running rig: it takes messages by UDP, not by shared memory.
     Before its first write to a newcomer's shared memory, a node may sleep 333 ms in Fast DDS's
     health check, which makes an arm hold. The discovery range applies as before. -->
<profiles xmlns="http://www.eprosima.com">
  <participant profile_name="neo_visitor" is_default_profile="true">
    <rtps>
      <defaultUnicastLocatorList><locator><udpv4/></locator></defaultUnicastLocatorList>
    </rtps>
  </participant>
</profiles>
