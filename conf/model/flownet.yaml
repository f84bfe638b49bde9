name: flownet
