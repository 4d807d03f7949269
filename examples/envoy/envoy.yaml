# Ends mutual TLS on port 8443, and passes the connection to the pod's port 8080.
node: {id: shop, cluster: shop} # SDS needs both; Cistern reads neither
static_resources:
  listeners:
    - name: tls
      address:
        socket_address: {address: 0.0.0.0, port_value: 8443}
      filter_chains:
        - transport_socket:
            name: envoy.transport_sockets.tls
            typed_config:
              "@type": type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
              require_client_certificate: true
              common_tls_context:
                tls_certificate_sds_secret_configs:
                  - name: tls # the keys tls.crt and tls.key
                    sds_config:
                      resource_api_version: V3
                      api_config_source:
                        api_type: GRPC # or DELTA_GRPC
                        transport_api_version: V3
                        grpc_services:
                          - envoy_grpc: {cluster_name: cistern}
                validation_context_sds_secret_config:
                  name: ca.crt
                  sds_config:
                    resource_api_version: V3
                    api_config_source:
                      api_type: GRPC
                      transport_api_version: V3
                      grpc_services:
                        - envoy_grpc: {cluster_name: cistern}
          filters:
            - name: envoy.filters.network.tcp_proxy
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.tcp_proxy.v3.TcpProxy
                stat_prefix: shop
                cluster: shop
  clusters:
    - name: cistern
      connect_timeout: 1s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config: {http2_protocol_options: {}}
      load_assignment:
        cluster_name: cistern
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    pipe: {path: /run/cistern/sds.sock}
    - name: shop
      connect_timeout: 1s
      load_assignment:
        cluster_name: shop
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: 127.0.0.1, port_value: 8080}
