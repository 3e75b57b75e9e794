package docs

var (
	mux      *http.ServeMux
	web      *http.Server
	listener net.Listener
)
