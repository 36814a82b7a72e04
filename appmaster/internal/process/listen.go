package process

import (
	"context"
	"net"
	"os"
	"strconv"

	"github.com/bobbin/bobbin/appmaster/settings"
)

// listen returns the driver's listener, and the address by which executors reach it.
func listen(ctx context.Context, values settings.Values, managers []string) (_ net.Listener, address string, err error) {
	host := os.Getenv("BOBBIN_HOST")
	if named := settings.DriverHost.Get(values); named != "" {
		host = named
	} else if host == "" {
		if host, err = hostTowards(ctx, managers); err != nil {
			return nil, "", err
		}
	}
	bind, set := settings.DriverBindAddress.Lookup(values)
	if !set {
		bind = host
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(bind, strconv.Itoa(settings.DriverPort.Get(values))))
	if err != nil {
		return nil, "", err
	}
	return listener, net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)), nil
}

// hostTowards returns this machine's address on its route to the cluster. Dialling UDP sends nothing.
func hostTowards(ctx context.Context, managers []string) (_ string, err error) {
	for _, manager := range managers {
		var route net.Conn
		if route, err = new(net.Dialer).DialContext(ctx, "udp", manager); err == nil {
			return route.LocalAddr().(*net.UDPAddr).IP.String(), route.Close()
		}
	}
	return "", err
}
