# The keeper starts containers. Commented settings show their defaults; an unknown key is an error.
# After a change: systemctl reload bobbin-keeper (containers keep running).

# The account that may give the keeper orders.
agentAccount: bobbin

# Run every container as this account, not as the Unix account of the user who submitted it.
# Users can then read each other's files.
#sharedAccount: ""

# Containers never run as root, as the agent's account, or as an account below this uid.
#minUid: 1000

# The journal and the agent's socket.
#dir: /var/lib/bobbin-keeper

# With false, memory is enforced by measuring, and CPU not at all.
#cgroups: true
